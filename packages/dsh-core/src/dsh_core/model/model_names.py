"""What a model's name tells, whichever provider's form it has."""

import re

_WINDOW_SUFFIX = re.compile(r"\[(\d{1,4})([km])\]$")
_TOKENS_IN = {"k": 1_000, "m": 1_000_000}

_BEDROCK_PREFIX = re.compile(r"^(?:[a-z-]+\.)?anthropic\.")
_CLAUDE_SUFFIX = re.compile(r"(?:-v\d(?::\w+)*|@.*|:\w+)$")

_FAMILY = "opus|sonnet|haiku|fable|mythos"
_UNBOUND_AT_5 = ("opus", "sonnet", "fable")
_CLAUDE_ALIAS = re.compile(rf"(?:{_FAMILY})(?:plan|-latest|-?\d.*)?")
_CLAUDE_VERSION = re.compile(
    rf"""
    (?:claude|{_FAMILY}) [-_ ]? v?
    (?P<major>\d{{1,2}}) (?!\d)
    (?: [-._] (?P<minor>\d{{1,2}}) (?!\d) )?  # A longer number is a date.
    """,
    re.VERBOSE,
)
_GPT_VERSION = re.compile(r"\bgpt-(?P<major>\d)(?!\d)(?:[-.](?P<minor>\d{1,2})(?!\d))?")

_Version = tuple[int, int]


def without_window(model: str) -> str:
    """The name in lower case, without a suffix such as `[1m]`."""
    return _WINDOW_SUFFIX.sub("", model.strip().lower())


def named_window(model: str) -> int | None:
    """The window that a suffix such as `[1m]` asks for."""
    suffix = _WINDOW_SUFFIX.search(model.strip().lower())
    if suffix is None:
        return None
    return int(suffix[1]) * _TOKENS_IN[suffix[2]] or None


def plain_name(model: str) -> str:
    """The name as the model's maker writes it, without what routers and clouds add."""
    name = without_window(model).rpartition("/")[2]
    if "claude-" not in name:
        return name
    name = _BEDROCK_PREFIX.sub("", name)
    return _CLAUDE_SUFFIX.sub("", name).replace(".", "-")


def is_claude(model: str) -> bool:
    return "claude" in model.lower() or bool(_CLAUDE_ALIAS.fullmatch(plain_name(model)))


def binds_by_name(model: str) -> bool:
    """Whether the model ties its thinking to the history before it.

    A Claude that is not known to be older counts as binding. To leave a history alone costs
    little, and to change a bound one ends the conversation.
    """
    if not is_claude(model):
        return False
    name = model.lower()
    if "claude-instant" in name:
        return False
    version = _version(_CLAUDE_VERSION, name)
    if version == (5, 0):
        return not any(family in name for family in _UNBOUND_AT_5)
    return version is None or version > (5, 0)


def cache_seconds_by_name(model: str) -> float | None:
    """The default lifetime of a prompt cache entry, where the model's maker states one."""
    if is_claude(model):
        return 5 * 60.0
    version = _version(_GPT_VERSION, model.lower())
    if version is not None and version >= (5, 6):
        return 30 * 60.0
    return None


def _version(pattern: re.Pattern[str], name: str) -> _Version | None:
    found = pattern.search(name)
    if found is None:
        return None
    return int(found["major"]), int(found["minor"] or 0)
