"""How each client is pointed at a base URL, kept offline, started and made to read a file."""

from dsh_core.testing import call

MODEL = "deepseek-flash"


class Agent:
    def resuming(self, prompt):
        return [*self.arguments(prompt), "-c"]


class ClaudeCode(Agent):
    program = "claude"
    window = 100_000  # It accepts no smaller one.
    files_a_turn = 40
    turns = 3

    def settings(self, url):
        return {}

    def environment(self, url):
        return {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": "sk-scripted",
            "CLAUDE_CODE_AUTO_COMPACT_WINDOW": str(self.window),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_ERROR_REPORTING": "1",
            "DISABLE_TELEMETRY": "1",
        }

    def arguments(self, prompt):
        return ["-p", prompt, "--model", "claude-opus-4-6", "--allowedTools", "Read"]

    def read(self, path):
        return call("Read", file_path=str(path))

    def wants_summary(self, request):
        return any("Respond with TEXT ONLY" in entry.text for entry in request.history[-2:])


class Codex(Agent):
    program = "codex"
    window = 64_000
    files_a_turn = 40
    turns = 3

    def settings(self, url):
        lines = [
            f'model = "{MODEL}"',
            'model_provider = "local"',
            f"model_context_window = {self.window}",
            'web_search = "disabled"',
            "check_for_update_on_startup = false",
            "analytics.enabled = false",
            "feedback.enabled = false",
            "features.plugins = false",
            "features.apps = false",
            f'model_providers.local = {{name = "local", base_url = "{url}/v1", env_key = "KEY"}}',
        ]
        return {".codex/config.toml": "\n".join(lines)}

    def environment(self, url):
        return {"KEY": "scripted"}

    def arguments(self, prompt):
        return ["exec", "--skip-git-repo-check", prompt]

    def resuming(self, prompt):
        return ["exec", "--skip-git-repo-check", "resume", "--last", prompt]

    def read(self, path):
        return call("exec_command", cmd=f"cat {path}", login=False)

    def wants_summary(self, request):
        return "CONTEXT CHECKPOINT COMPACTION" in request.history[-1].text


class Opencode(Agent):
    program = "opencode"
    window = 48_000
    files_a_turn = 40
    turns = 3

    def settings(self, url):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{url}/v1", "apiKey": "scripted"},
            "models": {MODEL: {"limit": {"context": self.window, "output": 6000}}},
        }
        config = {
            "model": f"local/{MODEL}",
            "provider": {"local": provider},
            "enabled_providers": ["local"],
            "snapshot": False,
            "lsp": False,
        }
        return {".config/opencode/opencode.json": config}

    def environment(self, url):
        features = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "SHARE")
        return {f"OPENCODE_DISABLE_{feature}": "1" for feature in features}

    def arguments(self, prompt):
        return ["run", prompt, "--title", "Reports"]

    def read(self, path):
        return call("read", filePath=str(path))

    def wants_summary(self, request):
        return "context summarization" in request.history[0].text


class Pi(Agent):
    program = "pi"
    window = 48_000
    files_a_turn = 8  # It compacts only between turns.
    turns = 15

    def settings(self, url):
        provider = {
            "api": "openai-completions",
            "baseUrl": f"{url}/v1",
            "apiKey": "scripted",
            "models": [{"id": MODEL, "contextWindow": self.window, "maxTokens": 4000}],
        }
        return {
            ".pi/agent/models.json": {"providers": {"local": provider}},
            ".pi/agent/settings.json": {"defaultProvider": "local", "defaultModel": MODEL},
        }

    def environment(self, url):
        return {"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1", "PI_TELEMETRY": "0"}

    def arguments(self, prompt):
        return ["-p", prompt]

    def read(self, path):
        return call("read", path=str(path))

    def wants_summary(self, request):
        return "context summarization" in request.history[0].text


AGENTS = {agent.program: agent for agent in (ClaudeCode(), Codex(), Opencode(), Pi())}
