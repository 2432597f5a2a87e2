"""Codex. It is pointed with `-c`, since no variable moves a provider of the user's own."""

import os
import tomllib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from dsh_core.frontends.gateway.launcher.clients.codex_workspace import CHATGPT_ORIGIN, check_region
from dsh_core.frontends.gateway.launcher.clients.other import OPENAI_URL
from dsh_core.frontends.gateway.launcher.launch import Command, Launch
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json, dump_json

_CHATGPT_URL = f"{CHATGPT_ORIGIN}/backend-api/codex"
_SYSTEM_FILE = Path("/etc/codex/config.toml")
_OVERRIDE = ("-c", "--config")
_CLOUD_SIGN_INS = ("aws", "credential_file")
_LOCAL_PORTS = {"ollama": 11434, "lmstudio": 1234}
_LOCAL_URL = "CODEX_OSS_BASE_URL"
"""Only this variable moves those two built-in providers."""
_OLD_URL = "OPENAI_BASE_URL"
_OLD_URL_GONE = (0, 119)
"""Earlier releases read that variable, and most of them know no `openai_base_url`."""


def prepare(command: Command) -> Launch:
    if command.has("--cloud") or command.value("--remote"):
        raise command.cannot("the session runs on another machine")
    layers = list(_layers(command))
    name = _provider(command, layers)
    if name in _LOCAL_PORTS and _setting(layers, "model_providers", name) is None:
        port = os.environ.get("CODEX_OSS_PORT", "").strip() or _LOCAL_PORTS[name]
        local = os.environ.get(_LOCAL_URL, "").strip() or f"http://localhost:{port}/v1"
        return Launch(command.arguments, {_LOCAL_URL: command.addresses.of(local, name)})
    variables = {}
    if name == "openai":
        is_old = command.is_older_than(*_OLD_URL_GONE)
        given = _setting(layers, "openai_base_url") or (is_old and os.environ.get(_OLD_URL))
        address = command.addresses.of(str(given or _signed_in_url(command)), name)
        override = f"openai_base_url={_quoted(address)}"
        variables = {_OLD_URL: address} if is_old else {}
    else:
        address = command.addresses.of(_own_providers_url(command, layers, name), name)
        override = f"model_providers.{name}.base_url={_quoted(address)}"
        if "." in name:  # Only a table can name it, which old releases do not merge.
            override = f"model_providers={{{_quoted(name)}={{base_url={_quoted(address)}}}}}"
    # The last of two overrides wins.
    after = max((end for end, _ in command.find(*_OVERRIDE)), default=0)
    arguments = command.arguments
    return Launch([*arguments[:after], "-c", override, *arguments[after:]], variables)


def _provider(command: Command, layers: list[Json]) -> str:
    if not command.has("--oss"):
        return str(_setting(layers, "model_provider") or "openai")
    if name := command.value("--local-provider") or _setting(layers, "oss_provider"):
        return str(name)
    raise command.cannot("--oss needs to know the server: add --local-provider ollama or lmstudio")


def _own_providers_url(command: Command, layers: list[Json], name: str) -> str:
    entry = partial(_setting, layers, "model_providers", name)
    if entry() is None or any(map(entry, _CLOUD_SIGN_INS)):
        raise command.cannot(
            f"its provider {name} is neither OpenAI nor a plain entry of model_providers"
        )
    if url := entry("base_url"):
        return str(url)
    return _signed_in_url(command) if entry("requires_openai_auth") else OPENAI_URL


def _signed_in_url(command: Command) -> str:
    """A subscription has another address than a key."""
    has_key = command.has("exec", "e") and os.environ.get("CODEX_API_KEY")
    if has_key or command.addresses.is_chosen:
        return OPENAI_URL
    answer = command.ask("login", "status")  # The sign-in may be in the system's key ring.
    status = answer.output + answer.errors
    if "Logged in" not in status:
        raise command.cannot("its address depends on how you sign in. Run `codex login` first.")
    if "API key" in status:
        return OPENAI_URL
    check_region(command)
    return _CHATGPT_URL


def _layers(command: Command) -> Iterator[Json]:
    """Codex's configuration, the weakest first. A project's own cannot name a provider."""
    home = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
    yield _read(_SYSTEM_FILE)
    user = {} if command.has("--ignore-user-config") else _read(home / "config.toml")
    yield user
    if profile := command.value("-p", "--profile") or user.get("profile"):
        yield _setting([user], "profiles", profile) or {}
        yield _read(home / f"{profile}.config.toml")
    for _, override in command.find(*_OVERRIDE):
        yield _override(override)


def _override(text: str) -> Json:
    key, _, raw = text.partition("=")
    try:
        value = tomllib.loads(f"value = {raw}")["value"]
    except tomllib.TOMLDecodeError:
        value = raw.strip().strip("\"'")
    first, *rest = key.strip().split(".")
    for part in reversed(rest):
        value = {part: value}
    return {first: value}


def _setting(layers: list[Json], *key: str) -> Any:
    for layer in reversed(layers):
        value: Any = layer
        for part in key:
            value = value.get(part) if isinstance(value, dict) else None
        if value is not None:
            return value
    return None


def _read(file: Path) -> Json:
    try:
        return tomllib.loads(file.read_text("utf-8-sig")) if file.is_file() else {}
    except ValueError as error:
        raise InputError(f"{file}: {error}") from None


def _quoted(text: str) -> str:
    """TOML reads a JSON string."""
    return dump_json(text).decode()
