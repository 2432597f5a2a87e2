"""The tags that stand around calls. A call of any dialect may follow one, and so may bare JSON."""

from typing import NamedTuple

DSML = " ?[｜|‖][｜|‖ ]{0,4}DSML[｜|‖ ]{1,6}"
MINIMAX = r"\]<\]minimax\[>\["
HUNYUAN = r"(?::\w{1,16})?"
"""The released Hunyuan 3 adds a suffix to every tag."""


class Wrapper(NamedTuple):
    """Two patterns. Servers lose either half, so neither needs the other."""

    opener: str
    closer: str = ""


def deepseek_token(words: str) -> str:
    return f"<[｜|]tool[▁_ ]{words.replace(' ', '[▁_ ]')}[｜|]>"


def _element(name: str) -> Wrapper:
    return Wrapper(f"<{name}>", f"</{name}>")


# DSML wrappers arrive misspelt in many ways, so any name but `invoke` and `parameter` is one.
_DSML_WRAPPER = rf"{DSML}(?:[^\Wip][\w▁ -]{{0,30}})?[｜|‖]?[>\n]"

WRAPPERS = (
    Wrapper(f"<{_DSML_WRAPPER}", f"</{_DSML_WRAPPER}"),
    Wrapper(deepseek_token("calls begin"), deepseek_token("calls end")),
    _element(f"tool_calls?{HUNYUAN}"),  # Hermes, Qwen, Granite 3.1, Hunyuan, Apriel
    _element("(?:minimax|seed|ernie):tool_call"),
    _element("longcat_tool_call"),
    _element("TOOLCALL"),  # Nemotron
    _element("(?:atem:|dots_)?function_calls?"),  # Claude, Olmo, Granite 20B, Muse, dots
    _element("calls"),
    Wrapper(f"{MINIMAX}<tool_call>", f"{MINIMAX}</tool_call>"),  # MiniMax M3
    Wrapper(r"<\|tool_calls?_section_begin\|>", r"<\|tool_calls?_section_end\|>"),  # Kimi K2
    Wrapper(r"<\|open\|>tools<\|sep\|>", r"<\|close\|>tools<\|sep\|>"),  # Kimi K3
    Wrapper(r"\[TOOL_CALLS\]"),  # Mistral
    Wrapper(r"<\|python_tag\|>", r"<\|eo[mt]_id\|>"),  # Llama 3
    Wrapper(r"<\|python_start\|>", r"<\|python_end\|>"),  # Llama 4
    Wrapper(r"<\|tool_call_start\|>", r"<\|tool_call_end\|>"),  # LFM2
    Wrapper(r"<\|tool_call\|>"),  # Granite 3.0
    Wrapper(r"<\|tool_call>", r"<tool_call\|>"),  # Gemma 4
    Wrapper("<start_function_call>", "<end_function_call>"),  # FunctionGemma
    Wrapper(r"<\|START_ACTION\|>", r"<\|END_ACTION\|>"),  # Cohere
    Wrapper(r"<\|action_start\|> ?<\|plugin\|>", r"<\|action_end\|>"),  # InternLM
    Wrapper(r"<\|tools_prefix\|>", r"<\|tools_suffix\|>"),  # Apertus
    Wrapper(  # Step 3
        f"{deepseek_token('call begin')}function{deepseek_token('sep')}", deepseek_token("call end")
    ),
    Wrapper(r"<\|start\|>assistant to=[\w.-]{1,128}<\|message\|>", r"<\|eo[mt]\|>"),  # Muse
)

LINE_WRAPPERS = (
    Wrapper("functools"),  # Phi-4 mini
    Wrapper(r"to=[\w.-]{1,128}<\|message\|>"),  # Muse, when the prompt ends with the role
)
"""These are ordinary words, so they are looked for only at the start of a line."""
