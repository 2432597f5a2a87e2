"""Keeps pinned lines in the context, word for word, across compactions."""

from collections.abc import Iterator
from typing import Annotated, TypeAlias

from pydantic import BaseModel, Field

from dsh_core import (
    About,
    Compaction,
    Context,
    EditLines,
    Effect,
    Event,
    Inject,
    PluginSpec,
    Settings,
    Stage,
    Tool,
    Words,
    hookimpl,
)


class PinSettings(Settings):
    marker: Annotated[
        str, Field(min_length=2), About(Words("Word that pins a line", "用于固定一行的标记"))
    ] = "PIN:"


class NoArguments(BaseModel):
    pass


PinContext: TypeAlias = Context[PinSettings, object]


@hookimpl
def plugin_spec() -> PluginSpec:
    tool = Tool("pins_list", "List the pinned notes.", NoArguments, list_pins, read_only=True)
    about = Words("Keeps pinned lines across compactions.", "让固定的内容在压缩后保留。")
    return PluginSpec(api_version=1, about=about, settings=PinSettings, tools=[tool])


@hookimpl
def agent_pre_step(ctx: PinContext) -> Iterator[Effect]:
    marker = ctx.settings.marker
    yield Inject(f"[pins] To keep a fact for the whole task, begin a line with {marker}", once=True)


@hookimpl
def session_event(ctx: PinContext, event: Event) -> None:
    if event.message and event.message.source_kind == "user":
        for line in event.message.text.splitlines():
            pin(ctx, "the user", line)


@hookimpl
def llm_stream(ctx: PinContext) -> list[Stage]:
    def mark(line: str) -> str:
        return line.replace(ctx.settings.marker, "📌", 1) if pin(ctx, "you", line) else line

    return [EditLines(mark)]


@hookimpl
def compaction_summary(ctx: PinContext, compaction: Compaction) -> Iterator[Effect]:
    if lost := pins(ctx, unless_in=compaction.summary):
        yield Inject(f"[pins] Pinned earlier:\n{lost}")


def list_pins(ctx: PinContext, arguments: NoArguments) -> str:
    return pins(ctx) or "Nothing is pinned."


def pin(ctx: PinContext, author: str, line: str) -> bool:
    note = line.removeprefix(ctx.settings.marker).strip()
    pinned = line.startswith(ctx.settings.marker) and bool(note)
    if pinned and [author, note] not in ctx.records.read("pin"):
        ctx.records.append("pin", [author, note])
    return pinned


def pins(ctx: PinContext, unless_in: str = "") -> str:
    # Each names its author, so that the model's own note does not gain the user's authority.
    kept = ctx.records.read("pin")
    return "\n".join(f"- by {author}: {note}" for author, note in kept if note not in unless_in)
