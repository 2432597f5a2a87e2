"""What `Chat` and `AsyncChat` share, which is everything but the waiting."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any

from msgspec.structs import replace

from dsh_core.formats.openai_messages import (
    allowed_tools_from_openai,
    message_from_openai,
    message_to_openai,
    tool_to_openai,
    tools_from_openai,
    wants_json_from_openai,
)
from dsh_core.frontends.chat.reader import Prose, Reader, UnfinishedReplyError, as_json
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json, dump_json
from dsh_core.model.messages import Message, ToolCall
from dsh_core.model.meter import shared_prefix
from dsh_core.model.requests import Request, Route, ToolSchema
from dsh_core.runtime.host import Host
from dsh_core.runtime.plugins.dispatch import log
from dsh_core.runtime.sessions.conversation import Conversation

INTERRUPTED = "The turn was interrupted before this call had a result."
_PROMPT_ROLES = ("system", "developer")


class ChatBase:
    def __init__(
        self,
        host: Host,
        *,
        model: str,
        provider: str = "openai",
        tools: Sequence[Mapping[str, Any]] = (),
        id: str | None = None,
        cwd: str | PathLike[str] | None = None,
        stored: bool = True,
        on_notice: Callable[[str], object] = log.warning,
    ) -> None:
        """Begin a session, or resume the stored one named `id`.

        Plugins write their files under `cwd`, or without it in the host's home. `model`,
        `provider` and `tools` may be changed between steps.
        """
        self.model, self.provider, self.tools = model, provider, tools
        self.session = host.session(id, cwd=cwd, stored=stored)
        self.session.settings.checked()
        self._conversation = Conversation(self.session)
        self._history = self.session.history
        self._on_notice = on_notice
        self._unanswered: Request | None = None
        self._reader: Reader | None = None
        self._sent: tuple[Message, ...] = ()
        self._sent_as_json: list[Json] = []

    @property
    def id(self) -> str:
        return self.session.id

    @property
    def messages(self) -> list[Json]:
        """The history, with what plugins injected and without their shortening."""
        return [message_to_openai(message) for message in self._history.messages]

    @property
    def reply(self) -> Json | None:
        """The model's newest message, as the plugins left it."""
        found = (m for m in reversed(self._history.messages) if m.role == "assistant")
        return next(map(message_to_openai, found), None)

    @property
    def calls(self) -> list[ToolCall]:
        """The calls that wait for a result from you. Plugins' tools are run for you."""
        own = {tool.name for tool in self._plugin_tools()}
        return [call for call in self._open_calls() if call.name not in own]

    @property
    def needs_step(self) -> bool:
        """The model has input to answer, or a plugin wants it to go on."""
        if not self._history.in_turn or not self._history.messages:
            return False
        last = self._history.messages[-1]
        return last.role != "assistant" or bool(last.tool_calls) or self.session.inbox.wants_step

    def _add(self, items: Sequence[Any]) -> None:
        messages = [
            Message.of("user", item)
            if isinstance(item, str)
            else message_from_openai(as_json(item))
            for item in items
        ]
        for message in messages:
            self._append(message)
        self.session.save()

    def _add_result(self, call: ToolCall, result: Any, is_error: bool) -> None:
        text = result if isinstance(result, str) else dump_json(as_json(result)).decode()
        self._append(_result(call, text, is_error))
        self.session.save()

    def _request(self, options: Json) -> Json:
        if waiting := self.calls:
            names = ", ".join(f"{call.name} ({call.id})" for call in waiting)
            raise InputError(f"these calls need a result first: {names}")
        _check_options(options)
        self._close_calls()
        request = self._conversation.request(
            self._route(),
            self._schemas(),
            allowed_tools=allowed_tools_from_openai(options.get("tool_choice")),
            wants_json=wants_json_from_openai(options.get("response_format")),
        )
        self._unanswered, self._reader = request, None
        return self._arguments(request) | options

    def _read(self) -> Reader:
        if self._unanswered is None:
            raise InputError("each reply needs a request() before it")
        self._reader = Reader(self.session.pipeline(self._unanswered))
        return self._reader

    def _finish(self, reader: Reader) -> list[Prose]:
        """Put the reply in the history, unless it failed. Returns its last deltas."""
        rest = reader.finish()
        if not reader.failed:
            self._unanswered = self._reader = None
            message = self._conversation.add(reader.message())
            if not message.tool_calls and not self._conversation.wants_step():
                self._end_turn("max-tokens" if reader.outcome == "max-tokens" else "completed")
            self.session.save()
        return rest

    def _complete(self, completion: Any) -> Json:
        reader = self._read()
        reader.feed_whole(completion)
        self._finish(reader)
        require_finished(reader)
        return message_to_openai(reader.message())

    def _end_turn(self, reason: str | None) -> None:
        failure = self._reader.outcome if self._reader else None
        reason = reason or failure or ("aborted" if self.needs_step else "completed")
        self._unanswered = self._reader = None
        self._close_calls()
        for notice in self._conversation.end_turn(reason):
            self._conversation.add(notice)
            self._on_notice(notice.text)
        self.session.save()

    def _summary_request(self, prompt: str, options: Json) -> Json:
        _check_options(options)
        messages = self._history.messages
        stop = self._step_start(len(messages) - 1) if self._open_calls() else len(messages)
        request = Request(self._route(), tuple(messages[:stop]), self._schemas(), frozenset())
        arguments = self._arguments(self.session.rewrite(replace(request, purpose="compaction")))
        arguments["messages"].append({"role": "user", "content": prompt})
        return arguments | ({"tool_choice": "none"} if self.tools else {}) | options

    def _compact(self, summary: str, keep: int) -> None:
        if not summary or not summary.strip():
            raise InputError("a compaction needs a summary, and this one is empty")
        messages = self._history.messages
        start = next((at for at, m in enumerate(messages) if m.role not in _PROMPT_ROLES), 0)
        keep = max(keep, 1 if self._open_calls() else 0)
        stop = self._step_start(max(len(messages) - keep, 0))
        self._conversation.compact(summary, start, stop)
        self._unanswered = self._reader = None

    def _append(self, message: Message) -> None:
        if message.role == "tool":
            if message.tool_call_id not in [call.id for call in self._open_calls()]:
                raise InputError(f"no call with the id {message.tool_call_id} waits for a result")
        elif self._reader:
            self._end_turn(None)
        else:
            self._close_calls()
        self._unanswered = None
        self._conversation.add(message)

    def _step_start(self, at: int) -> int:
        """`at`, moved back so that no result is parted from its call."""
        messages = self._history.messages
        while 0 < at < len(messages) and messages[at].role == "tool":
            at -= 1
        return at

    def _open_calls(self) -> list[ToolCall]:
        messages = self._history.messages
        step = messages[self._step_start(len(messages) - 1) :]
        answers = Counter(message.tool_call_id for message in step[1:])
        calls = []
        for call in step[0].tool_calls if step else ():
            answers[call.id] -= 1  # One result each, since some servers repeat an id.
            if answers[call.id] < 0:
                calls.append(call)
        return calls

    def _close_calls(self) -> None:
        """Providers refuse a history in which a call has no result."""
        yours = self.calls
        for call in self._open_calls():
            if call in yours:
                self._conversation.add(_result(call, INTERRUPTED, True))
            else:
                text, is_error = self.session.call_tool(call.name, call.arguments)
                self._conversation.add(_result(call, text, is_error))

    def _route(self) -> Route:
        return Route(self.provider, self.model)

    def _schemas(self) -> tuple[ToolSchema, ...]:
        return (*tools_from_openai(self.tools), *self._plugin_tools())

    def _plugin_tools(self) -> list[ToolSchema]:
        """None for a model that is given no tools, as it may not support them."""
        taken = {tool.name for tool in tools_from_openai(self.tools)}
        return [tool for tool in self.session.tools() if self.tools and tool.name not in taken]

    def _arguments(self, request: Request) -> Json:
        shared = shared_prefix(self._sent, request.messages)
        self._sent_as_json[shared:] = map(message_to_openai, request.messages[shared:])
        self._sent = request.messages
        tools = [*self.tools, *map(tool_to_openai, self._plugin_tools())]
        arguments: Json = {"model": self.model, "messages": self._sent_as_json[:]}
        return arguments | {"tools": tools} if tools else arguments


def require_finished(reader: Reader) -> None:
    if reader.failed:
        raise UnfinishedReplyError("the reply broke off before the model had finished it")


def _result(call: ToolCall, text: str, is_error: bool) -> Message:
    return replace(Message.of("tool", text, tool_call_id=call.id), is_error=is_error)


def _check_options(options: Json) -> None:
    if taken := sorted(options.keys() & {"model", "messages", "tools"}):
        raise InputError(f"{taken[0]} is no option of a request: it comes from the chat")
    if options.get("n") not in (None, 1):
        raise InputError("a chat has one reply a step, so n must be 1")
