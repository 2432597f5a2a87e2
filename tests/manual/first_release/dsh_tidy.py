"""Replaces words in the model's answers."""

from typing import Annotated

from dsh_core import About, Context, PluginSpec, ReplaceText, Settings, Stage, Words, hookimpl


class PluginSettings(Settings):
    words: Annotated[dict[str, str], About(Words("Words to replace"))] = {"colour": "color"}


@hookimpl
def plugin_spec() -> PluginSpec:
    return PluginSpec(about=Words("Replaces words in answers."), settings=PluginSettings)


@hookimpl
def llm_stream(ctx: Context[PluginSettings, object]) -> list[Stage]:
    return [ReplaceText(ctx.settings.words)]
