"""How providers word each kind of error.

The patterns run on the result of `own_words`. In them, `…` is a short stretch of any text.
"""

import re
from functools import cache

from dsh_core.model.provider_error import ErrorKind

_THINKING = r"(thinking|thought|reasoning)"
_CALL = r"(tool[ _]?use|tool[ _]?call|function[ _]?call)"
_RESULT = r"(tool[ _]?(call )?result|tool (message|output|response)|function[ _]?response)"
_CONTEXT = r"context[ _]?(length|window|size|limit)"

# These go first, since a rate limit or a bill may speak of too many tokens.
_ACCOUNT_OR_SERVICE = (
    r"rate[ _-]?limit|throttl|too many requests|tokens per (min|hour|day)|please wait",
    r"overloaded|over capacity",
    r"credit balance|more credits|insufficient[ _](balance|credit|funds|quota)|余额不足",
    r"\bbilling\b|\bquota\b|arrearage|(usage|spend|spending) limit|budget…exceeded",
    r"api[ _-]?key…(invalid|not valid|expired)|(invalid|incorrect|missing)[ _](x-)?api[ _-]?key",
    r"location is not supported|organization…(disabled|verified)",
)
_FILTER = (
    r"content[ _]?(filter|policy|management policy|exists risk)|usage polic",
    r"data_?inspection_?failed|inappropriate content|considered high risk|敏感内容",
)
_SIGNATURE = (
    rf"signature…{_THINKING}|{_THINKING}…signature|messages\.\d+…signature",
    r"thinking…(cannot be modified|must remain as)|invalid data in redacted_thinking",
    r"bound to a different conversation",
    r"encrypted[ _]content…could not be (verified|decrypted)",
    r"reasoning was provided without its required following|item with id rs_\S+ not found",
)
_REASONING = (
    rf"{_THINKING}…must be (passed|sent) back",
    r"missing reasoning_content|reasoning_content (field )?is (missing|required)",
    r"expected thinking or redacted_thinking|must start with a thinking block",
    r"without its required reasoning item|reasoning details to be preserved",
)
_PAIRING = (
    rf"{_CALL}…(without|followed by|corresponding)…{_RESULT}",
    rf"{_RESULT}…(corresponding|preceding|previous|not follow|no matching|must follow)…{_CALL}",
    rf"role tool must (be a response|follow)|(no|missing|expected) {_RESULT}|no {_CALL} found",
    rf"(unexpected|unknown|duplicate) (value for )?{_CALL}[ _]?id",
    rf"({_CALL}[ _]?|tool )id\b…not found|\bids must be unique",
    rf"number of ({_RESULT}|function calls and responses)|must have a single result",
    r"function (call|response) turn comes immediately after",
    r"\bcalls\b…have no result|\bresult\b…(has|answers) no call",
    r"results must come first|must begin with…(results|tool_result)|only results may be sent",
)
_ROLES = (
    r"(roles?|messages?|conversation|turns?)\b…(must|should) (be )?alternat",
    r"unexpected role \w+ after|expected last role|(successive|consecutive) (user|assistant)",
    r"(first|last|final) (non-system )?message…must (be|have|use)…\b(user|role)",
    r"must (start|begin|end) with a user (message|turn)|no user query found",
    r"system (message|role)…(beginning|first|must (follow|precede))|may follow a system message",
    r"role system…must (immediately )?(follow|precede)",
    r"not support assistant (message )?prefill|prefill is incompatible",
)
_SIZE = (
    rf"(exceed|longer than|greater than|larger than|too (long|large)|overflow)…{_CONTEXT}",
    rf"{_CONTEXT}…(exceed|overflow|too small)|maximum (context|prompt|model) (length|size)",
    r"configured context size|reduce the length of the (messages|input|prompt)",
    r"\b(prompt|input|request|payload|body|entity|conversation)( is)?[ _]too[ _](long|large|big)",
    r"\b(prompt|input|request|payload|body)( \w+){0,2}( \(?[\d,]+( tokens)?\)?)? exceed(s|ed)?\b",
    r"token count…exceeds|token limit…exceeded|exceeded…token limit|too many (input )?tokens",
    r"range of input length|inputs tokens \+ max_new_tokens|inputs must have less than \d+ tokens",
    r"invalid messages(\[\d+\]\.content\S*)?: (array|string) too long",
    r"\bimage\b…(exceeds?|too large)|too many images|too much media|total message size",
    r"(上下文|输入|prompt)…(超长|过长|超过|超出)",
)
_TOOLS = (
    r"\b(tools|functions|function_?declarations)(\[\d|\.\d|:)|toolconfig\.tools",
    r"too many (\w+ )?(tools|functions)|(maximum|more than|at most)…\b(tools|functions)\b",
    r"(tool|function) names must be unique|duplicate (tool|function) (name|declaration)",
    r"mixed values for strict|(tools|functions)\b…\bstrict\b",
    r"schema for (function|tool)|invalid[ _](function|tool)[ _](schema|parameters)",
    r"schema is too complex|grammar is too large|schema conversion failed",
    r"(not|doesnt|that) support (tool|function)|(unsupported|unrecognized)…\btools\b",
    r"\b(tools|tool use|(tool|function) calling)\b…(not (supported|enabled)|unsupported)",
    r"tools param requires|tool choice requires",
)
# llama.cpp answers this with 500, which otherwise means an outage.
_ARGUMENTS = (rf"parse {_CALL} arguments",)
_MODEL = (
    r"\bmodel[ _](\S+ )?(does |is |was )?not[ _](exist|found)|模型不存在",
    r"(invalid|unknown|unsupported|not a valid|no such)[ _]model|model identifier is invalid",
    r"supported (api )?model names|requested model is not supported",
    r"decommissioned|\bmodel\b…(deprecated|retired)",
)
_PARAMETER = (
    r"\b(temperature|top_?[pk]|min_p|seed|logit_bias|(top_)?logprobs|stop_sequences)\b",
    r"\b(frequency|presence|repetition)_penalty|\bmax_?(completion_?|output_?|new_)?tokens\b",
    r"\b(reasoning[_.]effort|budget_tokens|service_tier|stream_options|anthropic-beta)\b",
    r"maximum tokens you requested",
)


def _compile(*wordings: str) -> re.Pattern[str]:
    return re.compile("|".join(wordings).replace("…", ".{0,120}?"))


# Compiling these takes longer than the rest of the import, and most runs see no error.
@cache
def _kinds() -> tuple[tuple[ErrorKind, re.Pattern[str]], ...]:
    """The first kind that matches is taken."""
    return (
        ("other", _compile(*_ACCOUNT_OR_SERVICE)),
        ("filter", _compile(*_FILTER)),
        ("signature", _compile(*_SIGNATURE)),
        ("reasoning", _compile(*_REASONING)),
        ("pairing", _compile(*_PAIRING)),
        ("roles", _compile(*_ROLES)),
        ("size", _compile(*_SIZE)),
        ("tools", _compile(*_TOOLS)),
        ("invalid", _compile(*_ARGUMENTS)),
        ("other", _compile(*_MODEL, *_PARAMETER)),
    )


_ECHO = re.compile(r"""(input_value=|["'](input|content|text|arguments)["']: ).*""")
_QUOTATION = re.compile(
    r"""
    (?P<label> ["']? (message|msg|error|detail) ["']? : \s* )?  # A proxy quotes the provider.
    (?<!\w) (?P<mark>["'`]) (?P<quoted>.{0,500}?) (?P=mark) (?!\w)
    """,
    re.VERBOSE,
)
_PLACE_IN_REQUEST = re.compile(r"\b(messages|contents|tools)[.\[]\d|schema for (function|tool)")
_TOOL_NAME = re.compile(r"\b(function|tool) [\"'`][\w.-]+[\"'`]")


def own_words(message: str) -> str:
    """The message in lower case, without quotation marks or what it quotes from the request."""
    text = _ECHO.sub("", message.lower().replace('\\"', '"'))
    text = " ".join(text.split())
    text = _TOOL_NAME.sub(r"\1", text)
    text = _QUOTATION.sub(_drop_quoted_sentence, text)
    return re.sub(r"""["'`]""", "", text)


def _drop_quoted_sentence(quotation: re.Match[str]) -> str:
    # Providers quote their own field names, and those have no spaces.
    if quotation["label"] or " " not in quotation["quoted"]:
        return quotation[0]
    return ""


def kind_of_wording(words: str) -> ErrorKind | None:
    # A tool may well have a parameter named `quota` or `temperature`.
    names_a_place = _PLACE_IN_REQUEST.search(words) is not None
    for kind, pattern in _kinds():
        if kind == "other" and names_a_place:
            continue
        if pattern.search(words):
            return kind
    return None
