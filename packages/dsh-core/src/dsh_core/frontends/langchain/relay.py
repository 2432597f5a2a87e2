"""One model call of the agent's, which may take several requests.

As behind the gateway, the agent's history holds only what is the agent's. Injected messages, denied
calls and the calls of plugins' tools stay in the session, which adds them to each request.
"""

from collections.abc import Callable, Iterator, Sequence
from os import PathLike
from typing import Any, Literal
from weakref import WeakKeyDictionary

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import AIMessage, BaseMessage

from dsh_core import Block, Json, Message, ProviderError, Route, Text, TextDelta, engine, replace
from dsh_core.frontends.langchain import custom_tools, sessions
from dsh_core.frontends.langchain.messages import entry_for, extra_of, known_as, to_langchain
from dsh_core.frontends.langchain.reasoning import ReasoningKeeper
from dsh_core.frontends.langchain.reply import HangUpError, ReplyReader
from dsh_core.frontends.langchain.tokens import TokenStream
from dsh_core.frontends.langchain.tools import Tools, allowed_tools

_wants_reasoning: WeakKeyDictionary[engine.Host, dict[Route, bool]] = WeakKeyDictionary()
"""For each route that has demanded its reasoning back, or refused it."""


class Relay:
    """The agent invokes it as its model, bound to `tools` and `settings`."""

    def __init__(
        self,
        host: engine.Host,
        cwd: str | PathLike[str] | None,
        on_notice: Callable[[str], object],
        request: ModelRequest[Any],
        tools: Sequence[Any],
        settings: Json,
    ) -> None:
        self.edited: list[BaseMessage] = []
        """Results that plugins edited, for the agent's state."""
        self._host = host
        self._cwd = cwd
        self._on_notice = on_notice
        self._wants_reasoning = _wants_reasoning.setdefault(host, {})
        self._request = request
        self._tools = Tools(tools)
        self._settings = settings
        self._route = _route_of(request.model)
        self._wants_json = "response_format" in settings
        self._tokens = TokenStream(request.model)
        self._run: engine.Run | None = None
        self._rounds: Sequence[Sequence[Block]] = ()
        self._output_tokens = 0
        self._reply: AIMessage | None = None
        self._has_learned = False
        self._resends = False

    def invoke(self, messages: Sequence[BaseMessage]) -> AIMessage:
        try:
            self._open(messages)
            while call := self._begin_round():
                model, sent, config = call
                try:
                    result = model.invoke(sent, config)
                except Exception as error:
                    result = error
                self._end_round(result)
        finally:
            self._close()
        assert self._reply
        return self._reply

    async def ainvoke(self, messages: Sequence[BaseMessage]) -> AIMessage:
        worker = engine.Worker()
        try:
            await worker.run(self._open, messages)
            while call := await worker.run(self._begin_round):
                model, sent, config = call
                try:
                    result = await model.ainvoke(sent, config)
                except Exception as error:
                    result = error
                await worker.run(self._end_round, result)
        finally:
            await worker.run(self._close)
        assert self._reply
        return self._reply

    def end_with(self, result: Sequence[BaseMessage]) -> None:
        """LangChain has taken a call for the structured output, which ends the turn."""
        assert self._run
        if self._run.history.in_turn and len(self._run.calls) == len(result) - 1:
            self._run.sync([*self._history, *map(entry_for, result)], may_fork=False)
            self._end_turn("completed")
            self._run.session.save()

    def _open(self, messages: Sequence[BaseMessage]) -> None:
        history = self._history = [entry_for(message) for message in messages]
        last_stamp: Any = self._request.state.get(sessions.STAMP)
        run = self._run = sessions.open_run(self._host, self._cwd, history, last_stamp)
        summary = sessions.summary_in(history)
        if summary is not None and any(known.key == history[summary].key for known in run.known):
            summary = None
        run.sync(history, summary=summary, may_fork=False)
        if self._host.has_hook("tool_result"):
            self.edited = list(_edited_results(run, history, self._request.state["messages"]))

    def _begin_round(self) -> tuple[Any, list[BaseMessage], Any] | None:
        """The model, the messages and the config to call it with. None once there is a reply."""
        assert self._run
        if self._reply:
            return None
        try:
            step = self._step = self._new_step()
        except engine.TurnStoppedError as stop:
            self._stop(stop)
            return None
        model = self._request.model
        if tools := self._tools.as_edited(step.request.tools):
            bound = model.bind_tools(tools, **self._settings)
        elif self._wants_json:
            bound = model.bind_tools([], **self._settings)
        else:
            bound = model.bind(**{k: v for k, v in self._settings.items() if k != "tool_choice"})
        messages = _as_langchains(step.outgoing)
        self._keeper = ReasoningKeeper(self._wants_reasoning.get(self._route))
        self._reader = ReplyReader(self._run.session, step, self._tokens)
        return self._keeper.attached_to(bound), messages, self._tokens.config_with(self._reader)

    def _new_step(self) -> engine.Step:
        assert self._run
        return self._run.step(
            self._route,
            self._tools.schemas,
            allowed_tools=allowed_tools(self._settings.get("tool_choice")),
            wants_json=self._wants_json,
            signs_reasoning=self._route.provider == "anthropic",
            streamed=False,
            resumes=self._resends,
            # LangChain then makes every tool strict, and a strict schema has no optional argument.
            offers_plugin_tools=not (self._wants_json or self._settings.get("strict")),
            leaves_signed_alone=True,
            made_call_fields=engine.made_call_fields(self._route.model),
        )

    def _end_round(self, result: AIMessage | Exception) -> None:
        self._resends = False
        if isinstance(result, HangUpError):
            result = self._reader.so_far()
        elif isinstance(result, Exception):
            return self._fail(result)
        self._keeper.add_to(result, self._step.stopped)
        outcome = self._reader.finish(result)
        self._rounds = self._step.shown_rounds
        self._tokens.end_round()
        if (stop := self._reader.stop) and self._request.response_format:
            raise stop  # There is no output to parse, and the agent would ask until it has one.
        if isinstance(outcome, engine.Again):
            self._output_tokens += (
                result.usage_metadata["output_tokens"] if result.usage_metadata else 0
            )
        else:
            self._answer(self._repaired(result), self._step.reply_key)
        return None

    def _fail(self, error: Exception) -> None:
        """Returns if the request is to be made again."""
        refusal = engine.error_from_exception(error)
        if self._tokens.has_output:
            self._tokens.show(self._step.break_off().chunks)
        elif self._learns_from(refusal) or isinstance(self._step.fail(refusal), engine.Again):
            return
        self._end_turn("error")
        raise error

    def _learns_from(self, refusal: ProviderError) -> bool:
        """Whether the provider has demanded reasoning or refused it, which is worth a new try."""
        sent = self._keeper.sent
        demanded = refusal.kind == "reasoning" and sent is not None
        refused = refusal.kind == "invalid" and "reasoning" in refusal.message and bool(sent)
        if self._has_learned or not (demanded or refused):
            return False
        self._wants_reasoning[self._route] = demanded
        self._has_learned = self._resends = True
        return True

    def _repaired(self, result: AIMessage) -> AIMessage:
        step = self._step
        assert step.reply
        *earlier, last = self._rounds
        if self._wants_json:  # The text must stay one document.
            earlier = []
            for notice in [block for block in last if block not in step.reply.content]:
                last = [block for block in last if block is not notice]
                self._on_notice(getattr(notice, "text", "").strip())
        blocks = _joined([*earlier, self._reader.runnable(last)])
        if blocks != tuple(step.original_blocks):
            message = Message(blocks, role="assistant", extra=extra_of(result))
            result = to_langchain(message, result)  # type: ignore[assignment]
            if getattr(self._request.model, "use_previous_response_id", False):
                # The server holds another reply than this, so LangChain must go on from before it.
                result.response_metadata = result.response_metadata | {"id": None}
        if result.usage_metadata and self._output_tokens:
            # The input stays the last round's: summarization takes it for the context's size.
            usage = result.usage_metadata.copy()
            usage["output_tokens"] += self._output_tokens
            usage["total_tokens"] += self._output_tokens
            result = result.model_copy(update={"usage_metadata": usage})
        return result

    def _stop(self, stop: engine.TurnStoppedError) -> None:
        """The reason is the reply. An exception could be retried by middleware, past the stop."""
        if self._request.response_format:
            raise stop
        self._tokens.show([TextDelta(0, str(stop))])
        texts = [[b for b in blocks if isinstance(b, Text)] for blocks in self._rounds]
        text = Message(_joined([*texts, [Text(str(stop))]]), role="assistant").text
        self._answer(AIMessage(text), None)

    def _answer(self, reply: AIMessage, key: str | None) -> None:
        assert self._run
        reply = reply.model_copy()  # LangChain's cache may hold the original.
        _stamp(reply, sessions.new_stamp(self._run.session) | (known_as(reply, key) if key else {}))
        self._tokens.end(reply)
        self._reply = reply

    def _end_turn(self, reason: Literal["completed", "error"]) -> None:
        assert self._run
        for notice in self._run.end(reason):
            self._on_notice(notice.text)

    def _close(self) -> None:
        if self._run:
            sessions.close_run(self._run)


def _as_langchains(rows: Sequence[engine.Outgoing]) -> list[BaseMessage]:
    messages: list[BaseMessage] = []
    for row in rows:
        own = row.entry.source if row.entry else None
        if own and row.unchanged:
            messages.append(own)
            continue
        if own is None and row.message.role == "tool":
            own = custom_tools.empty_result(row.message.tool_call_id, messages)
        messages.append(to_langchain(row.message, own))
    return messages


def _route_of(model: Any) -> Route:
    about = model._get_ls_params() if hasattr(model, "_get_ls_params") else {}
    return Route(about.get("ls_provider", "langchain"), about.get("ls_model_name", "unknown"))


def _edited_results(
    run: engine.Run, history: Sequence[engine.Entry], state: Sequence[BaseMessage]
) -> Iterator[BaseMessage]:
    """Other middleware reads the state, and would bring an original back in a summary."""
    events = filter(None, map(run.history.event, run.history.surface))
    edits = {e.client.key: e.message for e in events if e.client and e.client.kind == "edited"}
    for entry in history:
        edit = edits.get(entry.key)
        if edit and sessions.STAMP not in entry.source.response_metadata and entry.source in state:
            result = to_langchain(edit, entry.source)
            _stamp(result, known_as(result, entry.key))
            yield result


def _stamp(message: BaseMessage, stamp: Json) -> None:
    message.response_metadata = message.response_metadata | {sessions.STAMP: stamp}


def _joined(rounds: Sequence[Sequence[Block]]) -> tuple[Block, ...]:
    """The rounds as one reply, with an empty line between their texts."""
    joined: list[Block] = []
    for blocks in rounds:
        gap = "\n\n" if any(isinstance(block, Text) and block.text for block in joined) else ""
        for block in blocks:
            if gap and isinstance(block, Text) and block.text:
                block = replace(block, text=gap + block.text)
                gap = ""
            joined.append(block)
    return tuple(joined)
