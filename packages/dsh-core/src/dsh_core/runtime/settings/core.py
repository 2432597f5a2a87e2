"""The settings that belong to no plugin."""

import os
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from dsh_core.api.settings import About, RoutePattern
from dsh_core.api.words import Language, Words
from dsh_core.model.errors import InputError
from dsh_core.runtime.settings.spelling import find_name, nearest_or_all, plain_value
from dsh_core.runtime.settings.values import display_key

_NUMBER = Words("a number", "数字")
_KNOWN_KEY = Words("a known key, not {key}{hint}", "已知的键，而不是 {key}{hint}")
_ONE_SPELLING = Words("{key} in one spelling only", "{key} 只用一种写法")
_A_FACT = Words(
    "a fact in each entry, such as window or inputPrice",
    "每一项至少有一条信息，如 window 或 inputPrice",
)


def _as_number(value: Any) -> Any:
    if isinstance(value, bool):  # pydantic would read `true` as 1.
        raise InputError(_NUMBER.fill())
    return plain_value(value) if isinstance(value, str) else value


_Tokens = Annotated[int, Field(ge=1), BeforeValidator(_as_number)]
_Amount = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(_as_number)]


class ModelEntry(RoutePattern):
    """Facts about the models that match. A fact that is left out keeps its value."""

    provider: str = "*"
    model: str = "*"
    window: _Tokens | None = None
    input_price: _Amount | None = None
    output_price: _Amount | None = None
    cache_read_price: _Amount | None = None
    cache_write_price: _Amount | None = None
    cache_seconds: _Amount | None = None
    binds_history: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _read_keys(cls, entry: Any) -> Any:
        """Take keys in any spelling. Refuse others: a misspelled `model` would match them all."""
        if not isinstance(entry, Mapping):
            return entry
        values = {}
        for key, value in entry.items():
            name = find_name(key, cls.model_fields)
            if name is None:
                hint = nearest_or_all(key, map(display_key, cls.model_fields))
                raise InputError(_KNOWN_KEY.fill(key=key, hint=hint))
            if name in values:
                raise InputError(_ONE_SPELLING.fill(key=display_key(name)))
            values[name] = value
        return values

    @model_serializer(mode="wrap")
    def _write_keys(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Show the entry as a person would write it."""
        values = serialize(self)
        return {display_key(name): value for name, value in values.items() if value is not None}


def _require_fact(entry: ModelEntry) -> ModelEntry:
    # A bare route is most likely meant for a plugin's own `models` setting.
    if entry.model_dump().keys() <= RoutePattern.model_fields.keys():
        raise InputError(_A_FACT.fill())
    return entry


class CoreSettings(BaseModel):
    """Settings that all plugins share."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    language: Annotated[
        Literal["auto", "en", "zh"],
        About(
            Words("Language", "语言"),
            Words(
                "For reports and pages. `auto` follows DSH's page, or else the system.",
                "面向用户的文字所用语言。`auto` 跟随 DSH 页面，否则跟随系统。",
            ),
        ),
    ] = "auto"
    models: Annotated[
        tuple[Annotated[ModelEntry, AfterValidator(_require_fact)], ...],
        About(
            Words("Model facts", "模型信息"),
            Words(
                "Supplies or corrects what plugins know about a model. An entry has the patterns "
                "`provider` and `model`, and any of `window` (tokens), `inputPrice`, "
                "`outputPrice`, `cacheReadPrice`, `cacheWritePrice` (dollars per million tokens), "
                "`cacheSeconds` and `bindsHistory`. Later entries win.",
                "补充或更正插件所知的模型信息。每一项用 `provider` 和 `model` 匹配模型，可设置 "
                "`window`（token 数）、`inputPrice`、`outputPrice`、`cacheReadPrice`、"
                "`cacheWritePrice`（美元/百万 token）、`cacheSeconds` 和 `bindsHistory`。"
                "靠后的项优先。",
            ),
        ),
    ] = ()
    change_signed_requests: Annotated[
        bool,
        About(
            Words("Change signed requests", "修改带签名的请求"),
            Words(
                "Let plugins change requests to newer Claude models in LangChain, and in the "
                "gateway for agents other than Claude Code. The conversation then cannot go on "
                "without the plugins.",
                "允许插件修改发往较新 Claude 模型的请求，适用于 LangChain，以及经由网关的、"
                "Claude Code 以外的智能体。此后该对话无法脱离插件继续。",
            ),
        ),
    ] = False
    upstreams: Annotated[
        dict[str, str],
        About(
            Words("Gateway's providers", "网关的提供方"),
            Words(
                "Base URLs by name. `serve` without `--upstream` reads them when it starts, and "
                "serves each under `/NAME`.",
                "按名称列出的基础 URL。`serve` 未指定 `--upstream` 时在启动时读取，"
                "并分别在 `/NAME` 下提供。",
            ),
        ),
    ] = {}

    def chosen_language(self, page: str | None) -> Language:
        if self.language != "auto":
            return self.language
        system = page or os.environ.get("LC_ALL") or os.environ.get("LANG") or ""
        return "zh" if system.lower().startswith("zh") else "en"
