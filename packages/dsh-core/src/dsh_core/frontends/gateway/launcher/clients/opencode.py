"""opencode. It merges `OPENCODE_CONFIG_CONTENT` into its configuration."""

import os
import re
from collections import defaultdict
from pathlib import Path

from dsh_core.frontends.gateway.launcher.addresses import is_plain_url
from dsh_core.frontends.gateway.launcher.clients.other import ANTHROPIC_URL, OPENAI_URL
from dsh_core.frontends.gateway.launcher.launch import Answer, Command, Launch
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json, dump_json, load_json

_CONTENT = "OPENCODE_CONFIG_CONTENT"
_OBJECT = re.compile(r"^\{$.*?^\}$", re.MULTILINE | re.DOTALL)
_DEFAULT_URLS = {
    "@ai-sdk/anthropic": f"{ANTHROPIC_URL}/v1",
    "@ai-sdk/openai": OPENAI_URL,
    "@ai-sdk/cerebras": "https://api.cerebras.ai/v1",
    "@ai-sdk/groq": "https://api.groq.com/openai/v1",
    "@ai-sdk/mistral": "https://api.mistral.ai/v1",
    "@ai-sdk/togetherai": "https://api.together.xyz/v1",
    "@ai-sdk/xai": "https://api.x.ai/v1",
}
_URL_VARIABLES = {"@ai-sdk/anthropic": "ANTHROPIC_BASE_URL", "@ai-sdk/openai": "OPENAI_BASE_URL"}
_OTHER_WAYS = re.compile(r"bedrock|google|cohere|copilot|gitlab")
"""Packages with a protocol of their own, or an address that comes with the sign-in."""


def prepare(command: Command) -> Launch:
    if command.arguments[:1] == ["attach"] or command.value("--attach"):
        raise command.cannot("the session runs in another server. Start that one with `run`.")
    config, models = _setup(command)
    current = (command.value("-m", "--model") or config.get("model") or "").partition("/")[0]
    if command.addresses.is_chosen:
        if not current:
            raise command.cannot("--upstream needs to know the provider: add --model")
        changes = {current: {"options": {"baseURL": command.addresses.of("")}}}
    else:
        # The person may pick another provider's model at any time.
        entries = config.get("provider") or {}
        names = sorted(models, key=lambda name: name != current)
        found = {name: _change(command, entries.get(name, {}), models[name]) for name in names}
        changes = {name: change for name, change in found.items() if change}
    if not changes or (current and current not in changes):
        raise command.cannot(
            f"its provider {current or '(none)'} is not signed in, or is no plain OpenAI or "
            "Anthropic API. If it is one, name it with --upstream URL."
        )
    content = _merged(_given_content(), {"provider": changes})
    return Launch(command.arguments, {_CONTENT: dump_json(content).decode()})


def _setup(command: Command) -> tuple[Json, dict[str, list[Json]]]:
    """opencode's configuration, and the models that it can use, by provider."""
    first = command.arguments[0] if command.arguments else "."
    folder = Path(command.value("--dir") or (first if _is_project(first) else "."))
    # One after the other: two that start together both try to create its database.
    config = _objects(command, command.ask("debug", "config", cwd=folder))[0]
    models = defaultdict(list)
    for model in _objects(command, command.ask("models", "--verbose", cwd=folder)):
        models[model["providerID"]].append(model)
    return config, models


def _is_project(argument: str) -> bool:
    return argument not in ("run", "serve", "web", "acp") and Path(argument).is_dir()


def _objects(command: Command, answer: Answer) -> list[Json]:
    found = [load_json(text) for text in _OBJECT.findall(answer.output)]
    if not found:
        raise command.cannot(f"it did not tell its set-up. {answer.errors.strip()[-300:]}")
    return found


def _change(command: Command, entry: Json, models: list[Json]) -> Json | None:
    """What points one provider at the gateway. None if it cannot go through it."""
    given = (entry.get("options") or {}).get("baseURL")
    urls = {model["id"]: given or _url_of(model["api"]) for model in models}
    usable = {
        model["id"]: urls[model["id"]]
        for model in models
        if is_plain_url(urls[model["id"]]) and not _OTHER_WAYS.search(model["api"]["npm"])
    }
    if not usable or (given and usable != urls):
        return None
    provider = models[0]["providerID"]
    addresses = {name: command.addresses.of(url, provider) for name, url in usable.items()}
    if usable == urls and len(set(addresses.values())) == 1:
        return {"options": {"baseURL": next(iter(addresses.values()))}}
    return {"models": {name: {"provider": {"api": url}} for name, url in addresses.items()}}


def _url_of(api: Json) -> str:
    from_variable = os.environ.get(_URL_VARIABLES.get(api["npm"], ""))
    return str(api.get("url") or from_variable or _DEFAULT_URLS.get(api["npm"], ""))


def _given_content() -> Json:
    try:
        content = load_json(os.environ.get(_CONTENT) or "{}")
    except InputError as error:
        raise InputError(f"{_CONTENT} must be plain JSON, without comments: {error}") from None
    return content if isinstance(content, dict) else {}


def _merged(base: Json, over: Json) -> Json:
    merged = dict(base)
    for key, value in over.items():
        both_are_objects = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merged(base[key], value) if both_are_objects else value
    return merged
