"""Checks one layer of settings against a model, with messages for the person who wrote it."""

import os
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any, get_args

from pydantic import BaseModel, ValidationError, create_model
from pydantic.alias_generators import to_camel

from dsh_core.api.settings import About
from dsh_core.api.words import Words
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json
from dsh_core.model.text import clip
from dsh_core.storage.settings_file import parse_yaml


def display_key(field: str) -> str:
    """The spelling shown to people: the originals' camelCase."""
    return to_camel(field)


def about_field(model: type[BaseModel], field: str) -> About:
    info = model.model_fields[field]
    found = next((item for item in info.metadata if isinstance(item, About)), None)
    help_text = Words(info.description) if info.description else None
    return found or About(Words(info.title or display_key(field)), help_text)


def find_name(written: object, names: Iterable[str]) -> str | None:
    """The name that `written` spells, whatever its letter case and word separators."""
    folded = _fold(written)
    return next((name for name in names if _fold(name) == folded), None)


def suggestion(written: object, names: Iterable[str]) -> str:
    by_fold = {_fold(name): name for name in names}
    nearest = get_close_matches(_fold(written), by_fold, n=1, cutoff=0.5)
    return f"; did you mean {by_fold[nearest[0]]}?" if nearest else ""


def _fold(name: object) -> str:
    return str(name).strip().lower().replace("_", "").replace("-", "")


def unknown_key(model: type[BaseModel], namespace: str, key: object) -> str:
    return f"unknown key {namespace}.{key}{suggestion(key, map(display_key, model.model_fields))}"


def checked_value(model: type[BaseModel], namespace: str, field: str, value: Any) -> Any:
    """`value` in JSON form, or an `InputError` that names the key and what is allowed."""
    attempts = [value]
    if isinstance(value, str):
        attempts.append(value.strip().lower())
    elif isinstance(value, int | float) and not isinstance(value, bool):
        attempts.append(str(value))  # YAML reads an unquoted name such as 2024 as a number.
    problems: list[str] = []
    for attempt in attempts:
        try:
            return model.model_validate({field: attempt}).model_dump(mode="json")[field]
        except ValidationError as error:
            # A rule across fields has no location, and is checked once the layers are merged.
            problems = problems or [_problem(e) for e in error.errors() if e["loc"]]
            if not problems:
                return value
    annotation = model.model_fields[field].annotation
    if bool in (annotation, *get_args(annotation)):
        problems = ["true or false" if "boolean" in text else text for text in problems]
    allowed = " or ".join(dict.fromkeys(problems))
    shown = clip(repr(value), 80)
    raise InputError(f"{namespace}.{display_key(field)} cannot be {shown}; expected {allowed}")


def parse_value(model: type[BaseModel], namespace: str, field: str, text: str) -> Any:
    """A value typed on a command line: as it stands if the field takes that, else as YAML."""
    try:
        return checked_value(model, namespace, field, text)
    except InputError:
        if not text.lstrip().startswith(("[", "{", "-")):
            raise
    value = parse_yaml(text, f"{namespace}.{display_key(field)}")
    return checked_value(model, namespace, field, value)


def _problem(error: Mapping[str, Any]) -> str:
    if error["type"] == "missing":
        return f"the key {error['loc'][-1]} in each entry"
    if error["type"] in ("tuple_type", "list_type", "frozen_set_type"):
        return "a list, in [square brackets]"
    if error["type"] == "model_type":
        return "a mapping of keys to values"
    problem = str(error["msg"]).removeprefix("Input should be ").removeprefix("Value error, ")
    match error["loc"]:
        case (_, int(), str(key)) if key.isidentifier():  # A key in an entry of a list.
            return f"{display_key(key)} to be {problem}"
    return problem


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
        raise InputError(f"environment, {prefix}*: {error}; write lists as JSON") from None
