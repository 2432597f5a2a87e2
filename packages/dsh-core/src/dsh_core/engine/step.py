"""One request to the model, and its reply."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from dsh_core.api.secrets import mask_secrets
from dsh_core.api.words import Words
from dsh_core.engine.outcomes import Again, ClientCalls, Done, Failed, Outcome
from dsh_core.engine.planner import Asked, Plan
from dsh_core.engine.policies import MAX_ROUNDS, turn_end_reason
from dsh_core.engine.response import Response
from dsh_core.engine.view import Outgoing
from dsh_core.model.chunks import NEW, Chunk, Finish, TextDelta
from dsh_core.model.events import ClientCopy
from dsh_core.model.messages import Block, Message, Text, ToolCall
from dsh_core.model.phrase import Phrase
from dsh_core.model.provider_error import ProviderError
from dsh_core.model.requests import Reply, Request
from dsh_core.model.text import join_text

_ONLY_DENIED = Words(
    "The model kept to a call that is denied: {reason}", "模型反复发起被拒绝的调用：{reason}"
)
_ONLY_OUR_TOOLS = Words(
    "The model kept calling the plugins' tools, and gave no answer.",
    "模型反复调用插件的工具，没有给出回答。",
)
_BROKE_OFF = Words("The reply broke off before its end.", "回复在结束前中断了。")
_FAILED = Words("The request failed. {reason}", "请求失败。{reason}")
_FAILED_WITH_STATUS = Words(
    "The provider answered with HTTP {status}. {reason}", "供应商返回了 HTTP {status}。{reason}"
)
_KEY_REFUSED = (401, 403)


class Step:
    """Send `request`. Then `feed` the reply and `finish`, or pass a refusal to `fail`."""

    def __init__(self, response: Response, asked: Asked, plan: Plan) -> None:
        self.request: Request = plan.request
        """What to send, with the plugins' tools, messages and edits."""
        self._response = response
        self._session = response.session
        self._asked = asked
        self._plan = plan
        self.restart()

    def restart(self) -> None:
        """Forget what was fed, for a frontend that sends the same request again."""
        options = self._asked.options
        self._pipeline = self._session.pipeline(
            self.request, hold_calls=not options.streamed, made_call_fields=options.made_call_fields
        )
        self._finish = Finish("error")
        hides = not self._session.frontend.keeps_everything
        own_tools = self._plan.own_tools if hides else frozenset()
        denied = self._pipeline.denied.keys() if hides else frozenset[str]()
        self._shown = self._response.shown
        offered = any(tool.name in own_tools for tool in self.request.tools)
        self._shown.begin_round(
            own_tools, denied, options.wants_json and offered, options.made_call_fields
        )

    @property
    def outgoing(self) -> Sequence[Outgoing]:
        """`request.messages`, each with the client's own copy."""
        return self._plan.outgoing

    @property
    def round(self) -> int:
        """From 1. Above that, the client has had part of this response already."""
        return len(self._shown.rounds) + 1

    @property
    def stopped(self) -> bool:
        """A plugin has ended the reply. Cancel the provider's call, and `finish`."""
        return self._pipeline.stopped

    @property
    def may_block(self) -> bool:
        """`feed` waits for a thread, so keep it off an event loop. See `Frontend.stage_seconds`."""
        return self._pipeline.may_block

    @property
    def reply(self) -> Reply | None:
        """After `finish`: the reply as the plugins left it, with any hidden calls."""
        return self._pipeline.reply

    @property
    def original_blocks(self) -> Sequence[Block]:
        """The reply as the provider has sent it."""
        return self._pipeline.original_blocks()

    @property
    def denied(self) -> dict[str, str]:
        """After `finish`: by call id, why a call must not run."""
        return self._pipeline.denied

    @property
    def own_tools(self) -> frozenset[str]:
        """The names whose calls the host answers, and not the client."""
        return self._plan.own_tools

    @property
    def fails_closed(self) -> bool:
        """A plugin is required, so nothing may reach the client that was not fed."""
        return self._session.has_required_plugin

    @property
    def shown_rounds(self) -> Sequence[Sequence[Block]]:
        """What the client gets of each round that has finished, if it does not stream."""
        return self._shown.rounds

    @property
    def reply_key(self) -> str:
        """After `finish`: the key of the reply as the client will send it back."""
        return self._shown.key(self._asked.options.streamed)

    @property
    def is_as_sent(self) -> bool:
        """After `finish`: the client gets all that the provider sent, and nothing else."""
        shown = self._shown
        return not shown.hid_calls and shown.rounds == [list(self.original_blocks)]

    def feed(self, chunk: Chunk) -> Sequence[Chunk]:
        """What the client may see now. It does no I/O. An unchanged chunk comes back as itself."""
        if type(chunk) is Finish:
            self._finish = chunk
            return self._shown.filter(self._pipeline.flush(chunk))
        return self._shown.filter(self._pipeline.feed(chunk))

    def finish(
        self, for_history: Callable[[Message], Message] | None = None, *, store: bool = True
    ) -> Outcome:
        """End the reply: store it, and answer the calls that are the plugins' or were denied.

        A reply that was fed no `Finish` has broken off. `for_history` may add what the provider
        wants back. Without `store` the session is left as it is.
        """
        *rest, _ = self._pipeline.feed(self._finish)
        chunks = list(self._shown.filter(rest))
        reply = self._pipeline.reply
        assert reply is not None
        if reply.finish.failed:
            self._session.report_failure(_BROKE_OFF.fill())
            return Failed([*chunks, *self._shown.end_round((), again=False)], reply.finish)
        self._response.planner.accepted(self._asked, self._plan)
        outcome = self._outcome(reply)
        shown = [block for block in reply.content if not self._is_ours(block)]
        chunks += self._shown.end_round(shown, isinstance(outcome, Again))
        if store and not self._session.frontend.keeps_everything:
            message = self._pipeline.message()
            outcome = self._store(for_history(message) if for_history else message, reply, outcome)
        return replace(outcome, chunks=[*chunks, *outcome.chunks])

    def break_off(self) -> Failed:
        """`finish`, for a reply that counts as failed whatever it was fed. It does no I/O."""
        chunks = self._shown.filter(self._pipeline.abandon())
        self._session.report_failure(_BROKE_OFF.fill())
        return Failed([*chunks, *self._shown.end_round((), again=False)], Finish("error"))

    def fail(self, error: ProviderError) -> Again | Failed:
        """The provider refused the request. With `Again`, the next `Run.step` builds another."""
        if self._response.planner.retry(self._asked, self._plan, error):
            self._response.retrying = True
            return Again()
        self._session.report_failure(_failure_words(error))
        # The next step tells the person of a `Stop`.
        return Again() if self.stopped else Failed(finish=Finish("error"), error=error)

    def _is_ours(self, block: Block) -> bool:
        """Whether it is a call that the host answers."""
        if not isinstance(block, ToolCall) or self._session.frontend.keeps_everything:
            return False
        return block.name in self._plan.own_tools or block.id in self.denied

    def _outcome(self, reply: Reply) -> Again | ClientCalls | Done:
        finish = reply.finish
        ours = [call for call in reply.tool_calls if self._is_ours(call)]
        theirs = [call for call in reply.tool_calls if not self._is_ours(call)]
        # A call of a provider's built-in tool is an opaque block, and the client's to answer too.
        waits = theirs or (finish.detail or {}).get("opaqueCalls")
        if finish.kind == "tool-calls" and (waits or not ours):
            return ClientCalls(finish=finish, calls=theirs)
        frontend = self._session.frontend
        has_room = self.round < MAX_ROUNDS or not self._response.has_client
        wanted = bool(ours and finish.complete) or self._session.inbox.wants_step
        refused = not finish.complete and finish.kind != "max-tokens"
        if wanted and has_room and frontend.continues and not refused and not self.stopped:
            return Again(finish=finish)
        return Done(finish=replace(finish, kind="stop") if ours and finish.complete else finish)

    def _store(
        self, message: Message, reply: Reply, outcome: Again | ClientCalls | Done
    ) -> Again | ClientCalls | Done:
        response = self._response
        cut = self._cut_calls(reply)
        message = replace(message, content=tuple(b for b in message.content if b not in cut))
        is_last = response.has_client and not isinstance(outcome, Again)
        response.add_reply(message, reply.usage, self._client_copy(reply) if is_last else None)
        # Denials go first. A tool saves the session, and a crash must not leave them open.
        ours = filter(self._is_ours, message.tool_calls)
        for call in sorted(ours, key=lambda call: call.id not in self.denied):
            response.answer(call, self.denied.get(call.id))
        if not isinstance(outcome, Done):
            return outcome
        ended_in_our_call = reply.finish.complete and any(map(self._is_ours, reply.tool_calls))
        if response.has_client and ended_in_our_call and not reply.text.strip():
            # The client would get an empty reply, which tells nothing and may be refused later.
            reason = next(iter(self.denied.values()), None)
            words = _ONLY_DENIED if reason else _ONLY_OUR_TOOLS
            response.tell(words.say(self._session.settings.language, reason=reason))
        notices = response.end_turn(turn_end_reason(reply.finish))
        if not response.has_client:
            response.add_notices(notices)
            return replace(outcome, notices=notices)
        text = "".join(f"\n\n{notice.text}" for notice in notices)
        self._shown.rounds[-1] += [Text(text)] if text else []
        chunks = self._shown.filter([TextDelta(NEW, text)]) if text else ()
        response.add_notices(notices, self.reply_key)
        return replace(outcome, chunks=chunks)

    def _cut_calls(self, reply: Reply) -> list[ToolCall]:
        """Those that must not run. A client that keeps a history has its own already."""
        finish = reply.finish
        if finish.complete or (finish.kind == "tool-calls" and self._has_client_calls(reply)):
            return []
        keeps = self._response.has_client
        return [call for call in reply.tool_calls if self._is_ours(call) or not keeps]

    def _has_client_calls(self, reply: Reply) -> bool:
        return not all(map(self._is_ours, reply.tool_calls))

    def _client_copy(self, reply: Reply) -> ClientCopy:
        shown = self._shown
        if self._plan.terms.left_alone:
            # The client's copy goes upstream, so that the conversation also works without us.
            same = len(shown.rounds) == 1 and not shown.hid_calls
        else:
            same = self.is_as_sent and join_text(shown.reasoning) == reply.reasoning
        return ClientCopy(self.reply_key, "same" if same else "reply")


def _failure_words(error: ProviderError) -> Phrase:
    # Providers quote a key that they refuse.
    reason = "" if error.status in _KEY_REFUSED else mask_secrets(error.message)
    words = _FAILED_WITH_STATUS if error.status else _FAILED
    return words.fill(status=error.status, reason=reason)
