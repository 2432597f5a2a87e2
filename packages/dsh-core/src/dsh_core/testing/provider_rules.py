"""The ways in which real providers differ, each as a switch of the scripted one."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

CallIds: TypeAlias = Literal["numbered", "random", "call_0", "kimi", "mistral"]
Vendor: TypeAlias = Literal[
    "anthropic",
    "openai",
    "responses",
    "deepseek",
    "openrouter",
    "gemini",
    "mistral",
    "kimi",
    "llama.cpp",
]


@dataclass
class Rules:
    """What the provider demands, and how it answers. Any rule may change between requests."""

    # Every protocol.
    window: int | None = None
    """The most input tokens in a request."""
    window_error: Vendor | None = None
    """Whose words refuse a longer request. By default, those of the protocol's own vendor."""
    tool_cap: int | None = None
    """The most tools in a request."""
    all_strict: bool = False
    """If one tool is strict, all must be."""
    alternation: bool = False
    """User messages and answers must alternate. Calls and results do not count."""
    call_ids: CallIds = "numbered"
    """The form of new ids: `c7_0`, unguessable, `call_0`, `functions.NAME:0` or nine characters.

    With `kimi` and `mistral`, every id in a request must have that form too.
    """
    signs_thinking: bool = False
    """Reasoning that the script left unsigned gets an unguessable signature.

    In the Responses API that is its `encrypted_content`, and no other reasoning is taken.
    """
    binds_history: bool = False
    """A signature covers the system prompt, the set of tools and everything before its block.

    Thinking may be removed from the start or the end, never from the middle, and never put back.
    """
    caches: bool = False
    """Usage says how much of the input an earlier request began with."""

    # OpenAI's Chat Completions.
    reasoning_field: str = "reasoning_content"
    signature_field: Literal["reasoning_details", "thinking_blocks"] | None = None
    """Where signed reasoning goes, both ways: in OpenRouter's field, or LiteLLM's."""
    needs_reasoning: bool = False
    """A message with calls must bring back its `reasoning_content`, even if that was empty."""
    refuses_reasoning: bool = False
    """No message may have `reasoning_content`, as at Groq, Cerebras and Mistral."""
    thought_signatures: bool = False
    """A reply's first call has Gemini's thought signature, and must bring it back."""
    unindexed_calls: bool = False
    """Calls are streamed whole and without `index`, and finish with `stop`, as from Gemini."""
    list_content: bool = False
    """A reply with reasoning has a list of parts as its `content`, as from Mistral."""

    # Anthropic's protocol.
    cache_marker_cap: int | None = 4
    reuses_index: bool = False
    """A reply opens with a call that is left incomplete, and a `fallback` block at its index."""
    containers: bool = False
    """A reply names its container, and the request that answers its calls must name it too."""
