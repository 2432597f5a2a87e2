"""Claude Code. Its settings files outrank the environment, and only `--settings` outranks them."""

import os
import subprocess
import sys
from pathlib import Path

from dsh_core.frontends.gateway.launcher.clients.other import ANTHROPIC_URL
from dsh_core.frontends.gateway.launcher.launch import (
    CERTIFICATE_VARIABLES,
    PROXY_VARIABLES,
    Command,
    Launch,
    find_program,
    past_any_proxy,
)
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json, dump_json, load_json

_BASE_URL = "ANTHROPIC_BASE_URL"
_OTHER_WAYS = {
    "CLAUDE_CODE_USE_BEDROCK": "Amazon Bedrock",
    "CLAUDE_CODE_USE_MANTLE": "Amazon Bedrock",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS": "AWS",
    "CLAUDE_CODE_USE_VERTEX": "Google Vertex",
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD": "Google Cloud",
    "CLAUDE_CODE_USE_FOUNDRY": "Microsoft Foundry",
    "CLAUDE_CODE_CLIENT_CERT": "a client certificate",
    "ANTHROPIC_UNIX_SOCKET": "a Unix socket",
}
_OFF = ("", "0", "false", "no", "off")
_MANAGED_FOLDERS = {
    "darwin": "/Library/Application Support/ClaudeCode",
    "win32": r"C:\Program Files\ClaudeCode",
}


def prepare(command: Command) -> Launch:
    if command.has("--bg", "--background"):
        raise command.cannot("a background session would outlive it. Use `dsh-plugins serve`.")
    given = _given_settings(command)
    configured = _configured_variables(command, given)
    variables = dict(os.environ) | configured
    for name, way in _OTHER_WAYS.items():
        if variables.get(name, "").strip().lower() not in _OFF:
            raise command.cannot(f"it is set up for {way} ({name})")
    url = variables.get(_BASE_URL) or ANTHROPIC_URL
    address = command.addresses.of(url, "anthropic", adds_version=True)
    ours = {_BASE_URL: address} | past_any_proxy(variables)
    if ANTHROPIC_URL in command.addresses.upstreams.values():
        # At any other address it would put every MCP tool into every request.
        ours["ENABLE_TOOL_SEARCH"] = variables.get("ENABLE_TOOL_SEARCH") or "true"
    for name, value in variables.items():
        if name in CERTIFICATE_VARIABLES or name.lower() in (*PROXY_VARIABLES, "no_proxy"):
            os.environ[name] = value  # The gateway must go out the way that the client would.
    if all(configured.get(name, value) == value for name, value in ours.items()):
        # Claude Code repeats `--settings` in its hint on how to resume, when our file is gone.
        return Launch(command.arguments, ours)
    # A file, since the user's own settings may hold a key, and arguments are public.
    file = command.scratch / "settings.json"
    file.write_bytes(dump_json(given | {"env": _env(given) | ours}))
    # A later `--settings` replaces an earlier one.
    after = max((end for end, _ in command.find("--settings")), default=0)
    arguments = command.arguments
    return Launch([*arguments[:after], "--settings", str(file), *arguments[after:]], ours)


def _configured_variables(command: Command, given: Json) -> dict[str, str]:
    """What Claude Code's settings add to its environment."""
    home = os.environ.get("CLAUDE_CONFIG_DIR")
    state = _read(Path(home or Path.home()) / ".claude.json")
    sources = command.value("--setting-sources")
    wanted = ["user", "project", "local"] if sources is None else sources.replace(",", " ").split()
    user = (
        _read(Path(home or Path.home() / ".claude") / "settings.json") if "user" in wanted else {}
    )
    own = _env(state) | _env(user)
    project: dict[str, str] = {}
    for source, file in _project_files():
        project |= _env(_read(file)) if source in wanted else {}
    if not _is_trusted(command, state):
        for name, value in project.items():
            is_route = (
                name in (_BASE_URL, *CERTIFICATE_VARIABLES) or name.lower() in PROXY_VARIABLES
            )
            if is_route and value != own.get(name, os.environ.get(name)):
                raise command.cannot(
                    f"this folder's settings change {name}, and you have not told Claude Code to "
                    "trust it yet. Start it once without us."
                )
    folder = Path(_MANAGED_FOLDERS.get(sys.platform, "/etc/claude-code"))
    managed = _env(_read(folder / "managed-settings.json"))
    if _BASE_URL in managed:
        raise command.cannot(f"your organization's managed settings fix {_BASE_URL}")
    return own | project | _env(given) | managed


def _project_files() -> list[tuple[str, Path]]:
    """By source, the weakest first."""
    here = Path.cwd() / ".claude"
    files = [("project", here / "settings.json"), ("local", here / "settings.local.json")]
    if root := _repository_root():
        files.append(("local", root / ".claude" / "settings.local.json"))
    return files


def _repository_root() -> Path | None:
    """Of the main checkout, which its worktrees share their local settings with."""
    git = find_program("git")
    if git is None:
        return None
    command = [git, "rev-parse", "--path-format=absolute", "--git-common-dir"]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    return Path(os.fsdecode(done.stdout.strip())).parent if done.returncode == 0 else None


def _is_trusted(command: Command, state: Json) -> bool:
    """Until then Claude Code ignores a folder's settings, which could send its key anywhere."""
    if command.has("-p", "--print"):  # It asks no question then.
        return True
    projects = state.get("projects")
    if not isinstance(projects, dict):
        return False
    entries = (projects.get(folder.as_posix()) for folder in (Path.cwd(), *Path.cwd().parents))
    return any(isinstance(entry, dict) and entry.get("hasTrustDialogAccepted") for entry in entries)


def _given_settings(command: Command) -> Json:
    value = command.value("--settings")
    if value is None:
        return {}
    is_json = value.lstrip().startswith("{")
    return _parsed(
        value if is_json else Path(value).read_text("utf-8-sig", "replace"), "--settings"
    )


def _read(file: Path) -> Json:
    return _parsed(file.read_text("utf-8-sig", "replace"), str(file)) if file.is_file() else {}


def _parsed(text: str, place: str) -> Json:
    try:
        settings = load_json(text.strip() or "{}")
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    if not isinstance(settings, dict) or not isinstance(settings.get("env") or {}, dict):
        raise InputError(f'{place}: the settings, and "env" in them, must be JSON objects')
    return settings


def _env(settings: Json) -> dict[str, str]:
    return {
        name: value if isinstance(value, str) else dump_json(value).decode()
        for name, value in (settings.get("env") or {}).items()
        if value is not None
    }
