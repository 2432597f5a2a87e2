"""Checks one layer of settings against a model, with messages for the person who wrote it."""

import os
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, ValidationError, create_model
from pydantic.alias_generators import to_camel

from dsh_core.api.settings import About
from dsh_core.api.words import Words
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json
from dsh_core.model.phrase import Phrase
from dsh_core.model.text import clip
from dsh_core.runtime.settings.expectations import expectation
from dsh_core.runtime.settings.spelling import did_you_mean, find_name, nearest_name, plain_value
from dsh_core.storage.settings_file import parse_yaml

_UNKNOWN_KEY = Words("unknown key {key}{hint}", "没有 {key} 这项设置{hint}")
_REFUSED = Words(
    "{key} cannot be {value}; expected {allowed}", "{key} 不能是 {value}；应为：{allowed}"
)
_ENVIRONMENT = Words(
    "environment, {prefix}*: {error}; write lists as JSON",
    "环境变量 {prefix}*：{error}；列表请写成 JSON",
)


def display_key(field: str) -> str:
    """The spelling shown to people: the originals' camelCase."""
    return to_camel(field)


def about_field(model: type[BaseModel], field: str) -> About:
    info = model.model_fields[field]
    found = next((item for item in info.metadata if isinstance(item, About)), None)
    help_text = Words(info.description) if info.description else None
    return found or About(Words(info.title or display_key(field)), help_text)


def suggestion(written: object, names: Iterable[str]) -> str:
    """The end of an English message about a name that is not among `names`."""
    return did_you_mean(nearest_name(written, names)).say("en")


def unknown_key(model: type[BaseModel], namespace: str, key: object) -> Phrase:
    hint = did_you_mean(nearest_name(key, map(display_key, model.model_fields)))
    return _UNKNOWN_KEY.fill(key=f"{namespace}.{key}", hint=hint)


def checked_value(model: type[BaseModel], namespace: str, field: str, value: Any) -> Any:
    """`value` in JSON form, or an `InputError` that names the key and what is allowed."""
    attempts = [value]
    if isinstance(value, str):
        attempts += [value.strip().lower(), plain_value(value)]
    elif isinstance(value, int | float) and not isinstance(value, bool):
        attempts.append(str(value))  # YAML reads an unquoted name such as 2024 as a number.
    problems: list[Phrase] = []
    for attempt in attempts:
        try:
            return model.model_validate({field: attempt}).model_dump(mode="json")[field]
        except ValidationError as error:
            # A rule across fields has no location, and is checked once the layers are merged.
            problems = [expectation(e) for e in error.errors() if e["loc"]]
            if not problems:
                return attempt
    distinct = {problem.say("en"): problem for problem in problems}.values()
    key, shown = f"{namespace}.{display_key(field)}", clip(repr(value), 80)
    allowed = Phrase.join(distinct, " or ", " 或 ")
    raise InputError(_REFUSED.fill(key=key, value=shown, allowed=allowed))


def parse_value(model: type[BaseModel], namespace: str, field: str, text: str) -> Any:
    """A value typed on a command line: as it stands if the field takes that, else as YAML."""
    try:
        return checked_value(model, namespace, field, text)
    except InputError:
        if not text.lstrip().startswith(("[", "{", "-")):
            raise
    value = parse_yaml(text, f"{namespace}.{display_key(field)}")
    return checked_value(model, namespace, field, value)


def environment_prefix(namespace: str) -> str:
    return f"DSH_PLUGINS_{namespace.upper().replace('-', '_')}__"


def environment_values(namespace: str, model: type[BaseModel]) -> Json:
    """The namespace's environment variables, by the key as it was written."""
    prefix = environment_prefix(namespace)
    keys = [name[len(prefix) :].lower() for name in os.environ if name.upper().startswith(prefix)]
    fields: Json = {}
    for key in (key for key in keys if key[:1].isalpha()):
        field = find_name(key, model.model_fields)
        fields[key] = (model.model_fields[field].annotation if field else str, None)
    if not fields:
        return {}  # pydantic-settings takes over 100 ms to import.
    from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsError

    carrier = create_model("Environment", __base__=BaseSettings, **fields)
    try:
        return EnvSettingsSource(carrier, env_prefix=prefix, env_ignore_empty=True)()
    except SettingsError as error:
        raise InputError(_ENVIRONMENT.fill(prefix=prefix, error=error)) from None
