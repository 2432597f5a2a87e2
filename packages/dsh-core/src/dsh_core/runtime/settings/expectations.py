"""Says what a refused value should have been, from pydantic's errors."""

from collections.abc import Mapping
from typing import Any

from pydantic.alias_generators import to_camel

from dsh_core.api.words import Words
from dsh_core.model.errors import InputError
from dsh_core.model.phrase import Phrase

_BOOLEAN = Words("true or false", "true 或 false")
_WHOLE_NUMBER = Words("a whole number", "整数")
_NUMBER = Words("a number", "数字")
_LIST = Words("a list, in [square brackets]", "列表，写在 [方括号] 中")
_MAPPING = Words("a mapping of keys to values", "键到值的映射")
_BY_ERROR_TYPE = {
    "bool_type": _BOOLEAN,
    "bool_parsing": _BOOLEAN,
    "int_type": _WHOLE_NUMBER,
    "int_parsing": _WHOLE_NUMBER,
    "int_from_float": _WHOLE_NUMBER,
    "float_type": _NUMBER,
    "float_parsing": _NUMBER,
    "finite_number": Words("a finite number", "有限的数字"),
    "greater_than": Words("greater than {gt}", "大于 {gt} 的数"),
    "greater_than_equal": Words("greater than or equal to {ge}", "不小于 {ge} 的数"),
    "less_than": Words("less than {lt}", "小于 {lt} 的数"),
    "less_than_equal": Words("less than or equal to {le}", "不大于 {le} 的数"),
    "string_type": Words("text", "文本"),
    "string_too_short": Words("text of length {min_length} or more", "至少 {min_length} 个字符"),
    "string_too_long": Words("text of length {max_length} or less", "至多 {max_length} 个字符"),
    "string_pattern_mismatch": Words("text that matches {pattern}", "符合 {pattern} 的文本"),
    "tuple_type": _LIST,
    "list_type": _LIST,
    "frozen_set_type": _LIST,
    "dict_type": _MAPPING,
    "model_type": _MAPPING,
}
_MISSING = Words("the key {key} in each entry", "每一项都有 {key}")
_IN_ENTRY = Words("{key} to be {expected}", "{key} 是{expected}")


def expectation(error: Mapping[str, Any]) -> Phrase:
    """What follows "expected" in a refusal."""
    if error["type"] == "missing":
        return _MISSING.fill(key=error["loc"][-1])
    match error["loc"]:
        case (_, int(), str(key)) if key.isidentifier():  # A key in an entry of a list.
            return _IN_ENTRY.fill(key=to_camel(key), expected=reason(error))
    return reason(error)


def reason(error: Mapping[str, Any]) -> Phrase:
    """In both languages where we know the rule, or where a validator raised a `Phrase`."""
    context = error.get("ctx", {})
    if isinstance(raised := context.get("error"), InputError):
        return raised.phrase
    if error["type"] in ("literal_error", "enum"):
        return Phrase(context["expected"], context["expected"].replace(" or ", " 或 "))
    if words := _BY_ERROR_TYPE.get(error["type"]):
        return words.fill(**context)
    return Phrase(str(error["msg"]).removeprefix("Input should be ").removeprefix("Value error, "))
