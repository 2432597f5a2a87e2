"""Reads the settings of the JavaScript original, for `config import`."""

from dsh_core import Json, Original

_RULES = ("dsmlSplit", "dedupeText", "wrapThinking", "seamRepair", "letmeRewrite")
_DEFAULTS = dict.fromkeys(_RULES, False) | {"fillerStrip": True, "intentPrune": True}
# The original files all of DeepSeek's own provider ids under the first.
_DEEPSEEK_IDS = ("deepseek", "deepseek-official", "deepseek-account")


def _entries(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _read_state_file(state: Json) -> dict[str, Json]:
    scopes: dict[str, Json] = {}
    for session, rules in _entries(state.get("sessions")).items():
        scopes[f"session:{session}"] = _entries(rules)
    for provider, value in _entries(state.get("providers")).items():
        if isinstance(switch := _entries(value).get("replayThinking"), bool):
            for name in _DEEPSEEK_IDS if provider == "deepseek" else (provider,):
                scopes[f"provider:{name}"] = {"passReasoning": switch}
    return {scope: values for scope, values in scopes.items() if values}


ORIGINAL = Original(_DEFAULTS, _read_state_file)
