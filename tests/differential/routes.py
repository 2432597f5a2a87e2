"""The providers that a plan may meet."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Route:
    protocol: str
    model: str
    rules: dict = field(default_factory=dict)

    def has(self, rule):
        return bool(self.rules.get(rule))


RANDOM_IDS = {"call_ids": "random"}
SIGNED = RANDOM_IDS | {"signs_thinking": True}
BOUND = SIGNED | {"binds_history": True}

ROUTES = {
    "openai": Route("openai", "gpt-5.5", RANDOM_IDS),
    "deepseek": Route(
        "openai",
        "deepseek-flash",
        RANDOM_IDS | {"needs_reasoning": True, "window_error": "deepseek"},
    ),
    "groq": Route("openai", "gpt-oss-120b", RANDOM_IDS | {"refuses_reasoning": True}),
    "kimi": Route("openai", "kimi-k2-thinking", {"call_ids": "kimi", "window_error": "kimi"}),
    "mistral": Route(
        "openai",
        "magistral-medium-latest",
        {
            "call_ids": "mistral",
            "list_content": True,
            "refuses_reasoning": True,
            "window_error": "mistral",
        },
    ),
    "gemini": Route(
        "openai",
        "gemini-3-pro",
        RANDOM_IDS
        | {"thought_signatures": True, "unindexed_calls": True, "window_error": "gemini"},
    ),
    "llama.cpp": Route("openai", "qwen3", {"call_ids": "call_0", "window_error": "llama.cpp"}),
    "alternating": Route(
        "openai",
        "local-model",
        {"call_ids": "call_0", "alternation": True, "window_error": "llama.cpp"},
    ),
    "openrouter": Route(
        "openai",
        "anthropic/claude-opus-5.5",
        BOUND
        | {
            "signature_field": "reasoning_details",
            "reasoning_field": "reasoning",
            "window_error": "openrouter",
        },
    ),
    "litellm": Route("openai", "claude-opus-5-5", BOUND | {"signature_field": "thinking_blocks"}),
    "claude": Route("anthropic", "claude-opus-4-6", SIGNED),
    "claude-beta": Route(
        "anthropic", "claude-opus-4-6", SIGNED | {"reuses_index": True, "containers": True}
    ),
    "claude-bound": Route("anthropic", "claude-opus-5-5", BOUND),
    "claude-alias": Route("anthropic", "our-best-model", BOUND),
    "deepseek-anthropic": Route("anthropic", "deepseek-flash", SIGNED),
    "local-anthropic": Route("anthropic", "qwen3", {"call_ids": "call_0"}),
    "openai-responses": Route("responses", "gpt-5.5", SIGNED),
    "azure-responses": Route("responses", "our-deployment", SIGNED),
    "vllm-responses": Route("responses", "gpt-oss-120b", RANDOM_IDS),
    "local-responses": Route(
        "responses", "qwen3", {"call_ids": "call_0", "window_error": "llama.cpp"}
    ),
}
