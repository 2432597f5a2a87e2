"""Reads names and values in the many ways that people type them."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from difflib import get_close_matches

from dsh_core.api.words import Words
from dsh_core.model.phrase import Phrase

_DID_YOU_MEAN = Words("; did you mean {name}?", "；是否想写 {name}？")
_KNOWN = Words("; known: {names}", "；可用的有：{names}")
_CHINESE_VALUES = {"开": "true", "关": "false", "自动": "auto"}
# Only whole groups of three, as the comma in `0,5` may stand for a decimal point.
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([, '’])\d{3}(\1\d{3})*(\.\d+)?")
_SCALED = re.compile(r"([+-]?\d{1,12}(?:\.\d{1,12})?) ?([k万])")
_SCALES = {"k": 1000, "万": 10_000}


def find_name(written: object, names: Iterable[str]) -> str | None:
    """The name that `written` spells, whatever its letter case and word separators."""
    folded = _fold(written)
    return next((name for name in names if _fold(name) == folded), None)


def nearest_name(written: object, names: Iterable[str]) -> str | None:
    by_fold = {_fold(name): name for name in names}
    nearest = get_close_matches(_fold(written), by_fold, n=1, cutoff=0.5)
    return by_fold[nearest[0]] if nearest else None


def did_you_mean(name: str | Phrase | None) -> Phrase:
    """The end of a message, or nothing if there is no `name` to offer."""
    return _DID_YOU_MEAN.fill(name=name) if name else Phrase("")


def nearest_or_all(written: object, names: Iterable[str]) -> Phrase:
    """The end of a message about a name that is not among `names`."""
    names = list(names)
    nearest = nearest_name(written, names)
    return did_you_mean(nearest) if nearest else _KNOWN.fill(names=", ".join(names))


def plain_value(text: str) -> str:
    """A number or a keyword as a program would write it: `２００，０００` gives `200000`."""
    text = _narrow(text).replace("。", ".")
    if grouped := _GROUPED.fullmatch(text):
        return text.replace(grouped[1], "")
    if scaled := _SCALED.fullmatch(text):
        return f"{(Decimal(scaled[1]) * _SCALES[scaled[2]]).normalize():f}"
    return _CHINESE_VALUES.get(text, text)


def _fold(name: object) -> str:
    return _narrow(str(name)).replace("_", "").replace("-", "")


def _narrow(text: str) -> str:
    """In lower case, and without the full-width forms that a Chinese keyboard gives."""
    return unicodedata.normalize("NFKC", text).strip().lower()
