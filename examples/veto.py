"""Denies every call whose arguments mention a forbidden word, such as a file of secrets."""

import json

from dsh_core import Context, Deny, PluginSpec, Settings, ToolCall, hookimpl


class VetoSettings(Settings):
    forbidden: tuple[str, ...] = (".env", ".ssh", "rm -rf")


def texts_in(value: object) -> list[str]:
    if isinstance(value, list | tuple):
        return [text for item in value for text in texts_in(item)]
    return [str(value)]


@hookimpl
def plugin_spec() -> PluginSpec:
    return PluginSpec(api_version=1, required=True, settings=VetoSettings)


@hookimpl(trylast=True)  # Last, to judge the call as other plugins have corrected it.
def tool_call(ctx: Context[VetoSettings, object], call: ToolCall) -> Deny | None:
    try:
        # Parsing undoes escapes, and a list of pairs keeps both values of a repeated key.
        arguments = json.loads(call.arguments or "{}", object_pairs_hook=list)
    except ValueError:
        return Deny("The arguments are not valid JSON.")
    text = " ".join(texts_in(arguments)).casefold()
    for word in ctx.settings.forbidden:
        if word.casefold() in text:
            return Deny(f"Calls that mention {word} are forbidden here.")
    return None
