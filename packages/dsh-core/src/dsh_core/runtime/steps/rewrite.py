"""Passes a request through `llm_request`, refusing edits that a provider would reject."""

from collections.abc import Sequence

from msgspec.structs import replace

from dsh_core.formats.dsh_messages import message_to_json
from dsh_core.model.jsonio import dump_json
from dsh_core.model.messages import Message, Opaque, Reasoning, ToolCall
from dsh_core.model.meter import shared_prefix
from dsh_core.model.requests import Request
from dsh_core.runtime.plugins.context import HookContext
from dsh_core.runtime.plugins.discovery import CORE, PLUGIN_ERRORS, Plugin
from dsh_core.runtime.plugins.dispatch import Dispatcher
from dsh_core.runtime.plugins.inbox import CORE_FORMAT
from dsh_core.runtime.plugins.results import as_list
from dsh_core.runtime.steps.request_sizes import REQUEST, RequestSizes
from dsh_core.storage.sessions import Stored

SHORTENED_RECORD = ".shortened"
_Messages = tuple[Message, ...]


class Rewriter:
    def __init__(self, dispatcher: Dispatcher, plugins: Sequence[Plugin]) -> None:
        self._dispatcher = dispatcher
        self._checked: dict[str, tuple[_Messages, _Messages]] = {}
        self._sizes = RequestSizes({tool.name for p in plugins for tool in p.spec.tools})

    def rewrite(self, original: Request) -> Request:
        request, dispatcher = original, self._dispatcher
        for plugin in dispatcher.plugins_for("llm_request"):
            context = HookContext(plugin, dispatcher.data)
            edited, shortened = request, []
            try:
                for result in plugin.hooks["llm_request"](ctx=context, request=request):
                    if not isinstance(result, Request):
                        raise TypeError(f"expected a Request or None, not {result!r:.80}")
                    edited = replace(request, messages=tuple(as_list(result.messages)))
                    shortened = self._check(plugin.name, request.messages, edited.messages)
            except PLUGIN_ERRORS as error:
                dispatcher.fault(context, "llm_request", error)
            dispatcher.commit(context)
            if not context.failed:
                request = edited
                self._note_shortened(shortened)
        if request.purpose == "step":
            sizes = self._sizes.measure(original, request, dispatcher.inbox.only_reported_chars)
            dispatcher.report(CORE, REQUEST, str(request.route), sizes)
        return request

    def _check(self, plugin: str, before: _Messages, after: _Messages) -> list[str]:
        """Check what is new since this plugin's last edit. Returns ids whose text changed."""
        if len(after) != len(before):
            raise ValueError("a rewritten request must keep the number of messages")
        old_before, old_after = self._checked.get(plugin, ((), ()))
        start = min(shared_prefix(old_before, before), shared_prefix(old_after, after))
        shortened = []
        for old, new in zip(before[start:], after[start:], strict=True):
            if new is not old:
                _check_edit(old, new)
                if new.text != old.text:
                    shortened.append(old.id)
        self._checked[plugin] = before, after
        return shortened

    def _note_shortened(self, ids: list[str]) -> None:
        data = self._dispatcher.data
        if new := [id_ for id_ in ids if id_ not in data.history.shortened]:
            data.history.shortened.update(new)
            data.memory.append(Stored(CORE, SHORTENED_RECORD, CORE_FORMAT, dump_json(new)))


def _check_edit(old: Message, new: Message) -> None:
    if not isinstance(new, Message) or _identity(new) != _identity(old):
        raise ValueError("a rewritten message must keep its id, role and tool-call ids")
    if old.content and not new.content:
        raise ValueError("a rewritten message must not be empty")
    for block in new.content:
        if isinstance(block, Opaque):
            continue
        if not isinstance(block.arguments if isinstance(block, ToolCall) else block.text, str):
            raise TypeError("a block's text must be a string")
        if isinstance(block, Reasoning) and block.signature and block not in old.content:
            raise ValueError("signed reasoning must not be changed")
    dump_json(message_to_json(new))  # Raises for what no frontend could send.


def _identity(message: Message) -> tuple[object, ...]:
    return message.id, message.role, message.tool_call_id, [c.id for c in message.tool_calls]
