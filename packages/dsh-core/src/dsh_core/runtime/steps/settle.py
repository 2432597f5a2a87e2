"""The end of a reply: commits the stages' work, calls `llm_reply`, and decides what is shown."""

from collections.abc import Sequence

from msgspec.structs import replace

from dsh_core.api.effects import Show
from dsh_core.api.words import Words
from dsh_core.model.messages import Block, Opaque, ToolCall
from dsh_core.model.requests import Reply
from dsh_core.model.text import clip
from dsh_core.runtime.plugins.context import HookContext
from dsh_core.runtime.plugins.dispatch import Dispatcher

SHOWN_BLOCK_CHARS = 4000
_CHANGED = Words("changed the reply", "修改了回复")


def settle_reply(
    dispatcher: Dispatcher,
    reply: Reply,
    original: Sequence[Block],
    contexts: Sequence[HookContext],
    changers: Sequence[HookContext],
) -> list[str]:
    """Returns the texts to end the reply with. After a failure they become notices instead."""
    shows: list[tuple[str, Show]] = []

    def commit(context: HookContext) -> None:
        own = [effect for effect in context.effects if isinstance(effect, Show)]
        context.effects = [effect for effect in context.effects if not isinstance(effect, Show)]
        for kind, _, data in context.reports:
            if kind == "repair":
                data.setdefault("before", _outline(original))
                data.setdefault("after", _outline(reply.content))
        dispatcher.commit(context)
        shows.extend((context.plugin.name, show) for show in own if not context.failed)

    for context in contexts:
        if context in changers and not context.reports:
            context.report("repair", _CHANGED.fill())
        commit(context)
    for plugin in dispatcher.plugins_for_reply("llm_reply", reply.request):
        current = replace(
            reply,
            continuing=dispatcher.inbox.wants_step and not reply.finish.failed,
            can_continue=dispatcher.inbox.can_continue(plugin.name) and not reply.finish.failed,
        )
        commit(dispatcher.gather(plugin, "llm_reply", reply=current))
    if reply.finish.failed:
        for name, show in shows:
            dispatcher.inbox.put(name, show)
        return []
    if dispatcher.inbox.wants_step:
        return []
    for name, show in shows:
        dispatcher.report(name, "show", show.text)
    return [show.text for _, show in shows]


def _outline(blocks: Sequence[Block]) -> list[dict[str, str]]:
    return [{"type": block.type, "text": clip(_text(block), SHOWN_BLOCK_CHARS)} for block in blocks]


def _text(block: Block) -> str:
    if isinstance(block, ToolCall):
        return f"{block.name} {block.arguments}"
    return "" if isinstance(block, Opaque) else block.text
