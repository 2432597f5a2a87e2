"""Passes a request through `llm_request`."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import to_builtins
from msgspec.structs import replace

from dsh_core.model.jsonio import dump_json
from dsh_core.model.messages import Message
from dsh_core.model.meter import shared_prefix
from dsh_core.model.requests import Request
from dsh_core.runtime.plugins.discovery import CORE, Plugin
from dsh_core.runtime.plugins.dispatch import Dispatcher
from dsh_core.runtime.plugins.results import as_list
from dsh_core.runtime.sessions.memory import CORE_FORMAT
from dsh_core.runtime.steps.request_checks import check_messages, check_options, check_tools
from dsh_core.runtime.steps.request_sizes import REQUEST, RequestSizes
from dsh_core.runtime.steps.sent_texts import SentTextKeeper
from dsh_core.storage.sessions import Stored

SHORTENED_RECORD = ".shortened"


class _CheckedEdit(NamedTuple):
    before: tuple[Message, ...]
    after: tuple[Message, ...]


class Rewriter:
    def __init__(self, dispatcher: Dispatcher, plugins: Sequence[Plugin]) -> None:
        self.removed_tools: frozenset[str] = frozenset()
        """Those that plugins took out of the last request. A call of one is denied."""
        self._dispatcher = dispatcher
        self._checked: dict[str, _CheckedEdit] = {}
        plugin_tools = {tool.name for plugin in plugins for tool in plugin.spec.tools}
        self.sizes = RequestSizes(dispatcher.data.history, plugin_tools)
        self._sent_texts = SentTextKeeper(dispatcher.data.history, dispatcher.data.memory)

    def rewrite(self, original: Request) -> Request:
        dispatcher = self._dispatcher
        request = original
        for plugin in dispatcher.plugins_for("llm_request"):
            if plugin.spec.required or not dispatcher.data.requests_left_alone:
                request = self._edited_by(plugin, request)
        offered = {tool.name for tool in request.tools}
        self.removed_tools = frozenset(tool.name for tool in original.tools) - offered
        if request.purpose == "step":
            self._sent_texts.keep(original.messages, request.messages)
            notes = dispatcher.inbox.only_reported_chars
            sizes = self.sizes.measure(
                original, request, notes, dispatcher.data.requests_left_alone
            )
            dispatcher.report(CORE, REQUEST, str(request.route), to_builtins(sizes))
        return request

    def _edited_by(self, plugin: Plugin, request: Request) -> Request:
        edited = request
        shortened: list[str] = []

        def check(answer: Request) -> None:
            nonlocal edited, shortened
            messages = tuple(as_list(answer.messages))
            edited = replace(answer, messages=messages, tools=tuple(as_list(answer.tools)))
            shortened = self._check(plugin.name, request, edited)

        dispatcher = self._dispatcher
        context = dispatcher.gather(plugin, "llm_request", (Request,), check, request=request)
        dispatcher.commit(context)
        if context.failed:
            return request
        if request.purpose == "step":
            self._note_shortened(shortened)
        return edited

    def _check(self, plugin: str, before: Request, after: Request) -> list[str]:
        """Check what is new since this plugin's last edit. Returns the ids that lost text."""
        check_options(before, after)
        if after.tools != before.tools:
            check_tools(after.tools)
        if before.messages and not after.messages:
            raise ValueError("a request needs at least one message")
        last = self._checked.get(plugin, _CheckedEdit((), ()))
        start = min(
            shared_prefix(last.before, before.messages), shared_prefix(last.after, after.messages)
        )
        # Adding or dropping a message shifts the rest, and then no position can be trusted.
        if len(after.messages) != len(before.messages) or len(last.after) != len(last.before):
            start = 0
        start = max(start - 1, 0)
        while start and before.messages[start].role == "tool":
            start -= 1
        shortened = check_messages(before.messages[start:], after.messages[start:])
        self._checked[plugin] = _CheckedEdit(before.messages, after.messages)
        return shortened

    def _note_shortened(self, ids: list[str]) -> None:
        data = self._dispatcher.data
        new = [id_ for id_ in ids if id_ not in data.history.shortened]
        if new:
            data.history.shortened.update(new)
            data.memory.append(Stored(CORE, SHORTENED_RECORD, CORE_FORMAT, dump_json(new)))
