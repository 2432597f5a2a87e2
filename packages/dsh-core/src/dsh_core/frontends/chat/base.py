"""What `Chat` and `AsyncChat` share, which is everything but the waiting."""

import logging
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any

from dsh_core.engine import Again, Done, Host, Run, Step, TurnStoppedError, plugin_tools
from dsh_core.formats.openai_messages import (
    allowed_tools_from_openai,
    made_call_fields,
    message_from_openai,
    message_to_openai,
    tools_from_openai,
    wants_json_from_openai,
    with_openai_tools,
)
from dsh_core.formats.provider_errors import error_from_exception
from dsh_core.frontends.chat.reader import Prose, Reader, UnfinishedReplyError, as_json
from dsh_core.model.errors import InputError
from dsh_core.model.events import TurnEndReason
from dsh_core.model.jsonio import Json, dump_json
from dsh_core.model.messages import Message, ToolCall
from dsh_core.model.meter import shared_prefix
from dsh_core.model.requests import Route

log = logging.getLogger("dsh_core")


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
        self.model = model
        self.provider = provider
        self.tools = tools
        self.session = host.session(id, cwd=cwd, stored=stored)
        """Its `listen` tells you of each repair, injection and warning."""
        self.session.settings.checked()
        self._run = Run(host, self.session)
        self._on_notice = on_notice
        self._step: Step | None = None
        """The one that waits for its reply."""
        self._reader: Reader | None = None
        self._sent: tuple[Message, ...] = ()
        self._sent_as_json: list[Json] = []

    @property
    def id(self) -> str:
        """The session's id, with which it can be resumed."""
        return self.session.id

    @property
    def messages(self) -> list[Json]:
        """The history, with what plugins injected and without their shortening."""
        return [message_to_openai(message) for message in self._run.history.messages]

    @property
    def reply(self) -> Json | None:
        """The model's newest message, as the plugins left it."""
        found = (m for m in reversed(self._run.history.messages) if m.role == "assistant")
        return next(map(message_to_openai, found), None)

    @property
    def calls(self) -> list[ToolCall]:
        """The calls that wait for a result from you. Plugins' tools are run for you."""
        own = {tool.name for tool in plugin_tools(self.session, tools_from_openai(self.tools))}
        return [call for call in self._run.calls if call.name not in own]

    @property
    def needs_step(self) -> bool:
        """The model has input to answer, or a plugin wants it to go on."""
        return self._run.needs_step

    def _add(self, items: Sequence[Any]) -> None:
        messages = [
            Message.of("user", item)
            if isinstance(item, str)
            else message_from_openai(as_json(item))
            for item in items
        ]
        for message in messages:
            if message.role == "tool":
                self._check_open(message.tool_call_id)
            elif self._reader:
                self._end_turn(None)
            else:
                self._close_calls()
            self._step = None
            self._run.add(message)
        self.session.save()

    def _add_result(self, call: ToolCall, result: Any, is_error: bool) -> None:
        text = result if isinstance(result, str) else dump_json(as_json(result)).decode()
        self._check_open(call.id)
        self._run.add_result(call, text, is_error=is_error)
        self.session.save()

    def _request(self, options: Json) -> Json:
        if waiting := self.calls:
            names = ", ".join(f"{call.name} ({call.id})" for call in waiting)
            raise InputError(f"these calls need a result first: {names}")
        _check_options(options)
        self._close_calls()
        self._step = self._reader = None
        self._step = self._begin(
            allowed_tools=allowed_tools_from_openai(options.get("tool_choice")),
            wants_json=wants_json_from_openai(options.get("response_format")),
        )
        return self._arguments(self._step, self._step.request.messages, options)

    def _retry(self, error: BaseException) -> bool:
        if self._step is None:
            raise InputError("each retry needs a request() before it")
        if self._reader and self._reader.has_output:
            return False
        return isinstance(self._step.fail(error_from_exception(error)), Again)

    def _read(self) -> Reader:
        if self._step is None:
            raise InputError("each reply needs a request() before it")
        if self._reader:
            self._step.restart()
        self._reader = Reader(self._step)
        return self._reader

    def _finish(self, reader: Reader) -> list[Prose]:
        """Put the reply in the history, unless it failed. Returns its last deltas."""
        rest = reader.finish()
        if not reader.failed:
            self._step = self._reader = None
            self._tell(reader.outcome.notices if isinstance(reader.outcome, Done) else ())
        return rest

    def _complete(self, completion: Any) -> Json:
        reader = self._read()
        reader.feed_whole(completion)
        self._finish(reader)
        require_finished(reader)
        assert self.reply is not None
        return self.reply

    def _end_turn(self, reason: TurnEndReason | None) -> None:
        failure = self._reader.end_reason if self._reader else None
        self._step = self._reader = None
        reason = reason or failure or ("aborted" if self.needs_step else "completed")
        self._close_calls()
        self._tell(self._run.end(reason))

    def _summary_request(self, prompt: str, options: Json) -> Json:
        _check_options(options)
        step = self._begin(purpose="compaction", allowed_tools=frozenset())
        messages = list(step.request.messages)
        while self._run.calls and messages.pop().role != "assistant":
            pass  # Calls that wait for a result are no part of the past yet.
        no_calls = {"tool_choice": "none"} if self.tools else {}
        arguments = self._arguments(step, tuple(messages), no_calls | options)
        arguments["messages"].append({"role": "user", "content": prompt})
        return arguments

    def _compact(self, summary: str, keep: int) -> None:
        self._run.compact(summary, keep=keep)
        self._step = self._reader = None

    def _begin(self, **options: Any) -> Step:
        try:
            return self._run.step(
                Route(self.provider, self.model),
                tools_from_openai(self.tools),
                streamed=False,
                made_call_fields=made_call_fields(self.model),
                **options,
            )
        except TurnStoppedError:
            self.session.save()
            raise

    def _tell(self, notices: Sequence[Message]) -> None:
        self.session.save()
        for notice in notices:
            self._on_notice(notice.text)

    def _check_open(self, call_id: str | None) -> None:
        if call_id not in [call.id for call in self._run.calls]:
            raise InputError(f"no call with the id {call_id} waits for a result")

    def _close_calls(self) -> None:
        """A plugin's call may be open after a crash, or in a history that was added."""
        yours = self.calls
        for call in self._run.calls:
            if call not in yours:
                result = self._run.call_tool(call.name, call.arguments)
                self._run.add_result(call, result.text, is_error=result.is_error)
        self._run.interrupt_calls()

    def _arguments(self, step: Step, messages: tuple[Message, ...], options: Json) -> Json:
        shared = shared_prefix(self._sent, messages)
        self._sent_as_json[shared:] = map(message_to_openai, messages[shared:])
        self._sent = messages
        arguments = {"model": self.model, "messages": self._sent_as_json[:], **options}
        return with_openai_tools(arguments, self.tools, step.request.tools)


def require_finished(reader: Reader) -> None:
    if reader.failed:
        raise UnfinishedReplyError("the reply broke off before the model had finished it")


def _check_options(options: Json) -> None:
    if taken := sorted(options.keys() & {"model", "messages", "tools"}):
        raise InputError(f"{taken[0]} is no option of a request: it comes from the chat")
    if options.get("n") not in (None, 1):
        raise InputError("a chat has one reply a step, so n must be 1")
