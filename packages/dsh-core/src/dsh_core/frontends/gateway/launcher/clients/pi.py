"""pi. An extension that is loaded for this run gives its providers their new addresses."""

from collections import defaultdict

from dsh_core.frontends.gateway.launcher.addresses import is_plain_url
from dsh_core.frontends.gateway.launcher.launch import Command, Launch
from dsh_core.model.jsonio import Json, dump_json, is_json, load_json

_SUBCOMMANDS = ("install", "remove", "uninstall", "update", "list", "config")
_APIS = ("openai-completions", "openai-responses", "openai-codex-responses", "anthropic-messages")
_CHOOSE_THE_MODEL = ("--provider", "--model", "--models", "-e", "--extension")
_FIRST_RELEASE = (0, 50)
_EXTENSION = """\
export default (pi) => {
  for (const [name, baseUrl] of Object.entries(%s)) pi.registerProvider(name, { baseUrl })
}
"""


def prepare(command: Command) -> Launch:
    if command.arguments and command.arguments[0] in _SUBCOMMANDS:
        return Launch(command.arguments)
    if command.is_older_than(*_FIRST_RELEASE):
        raise command.cannot("before 0.50 no extension can move its providers. Update it.")
    current, models = _setup(command)
    by_provider = defaultdict(list)
    # The person may pick another provider's model at any time, and so may a resumed session.
    for model in (current, *models):
        if not command.addresses.is_chosen or model["provider"] == current["provider"]:
            by_provider[model["provider"]].append(model)
    addresses = {
        name: command.addresses.of(
            listed[0]["baseUrl"], name, adds_version=listed[0]["api"] == "anthropic-messages"
        )
        for name, listed in by_provider.items()
        if _has_one_plain_address(listed)
    }
    if current["provider"] not in addresses:
        raise command.cannot(
            f"its provider {current['provider']} is not signed in, or is no plain OpenAI or "
            "Anthropic API at one address"
        )
    extension = command.scratch / "dsh-plugins.js"
    extension.write_text(_EXTENSION % dump_json(addresses).decode(), "utf-8")
    return Launch(["-e", str(extension), *command.arguments], agent="pi")


def _has_one_plain_address(models: list[Json]) -> bool:
    """An extension can only give all of a provider's models the same address."""
    url = models[0]["baseUrl"]
    return is_plain_url(url) and all(m["baseUrl"] == url and m["api"] in _APIS for m in models)


def _setup(command: Command) -> tuple[Json, list[Json]]:
    """The model that pi would start with, and all that it has a key for."""
    options = [
        part
        for name in _CHOOSE_THE_MODEL
        for _, value in command.find(name)
        for part in (name, value)
    ]
    options += ["--no-extensions"] if command.has("-ne", "--no-extensions") else []
    questions = '{"type":"get_state"}\n{"type":"get_available_models"}\n'
    answer = command.ask("--mode", "rpc", "--no-session", *options, text=questions)
    data: Json = {}
    for line in filter(is_json, answer.output.split("\n")):
        reply = load_json(line)
        if isinstance(reply, dict) and reply.get("type") == "response":
            data |= reply.get("data") or {}
    if not data.get("model"):
        raise command.cannot(f"it names no model. {answer.errors.strip()[-300:]}")
    return data["model"], data.get("models") or []
