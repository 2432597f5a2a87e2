"""A scripted model provider on 127.0.0.1, for real clients and for stock DSH.

    with ScriptedProvider(["Hello.", [Reasoning("Look first."), call("read", path="a")]]) as p:
        OpenAI(base_url=p.url + "/v1", api_key="k")  # or Anthropic(base_url=p.url, …)
        ...
        p.steps[0].body["messages"]

It has its own encoders and none of the product's, so that each checks the other.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, Self

from dsh_core.model.messages import Block
from dsh_core.testing.provider_anthropic import anthropic_wire
from dsh_core.testing.provider_checks import refusal
from dsh_core.testing.provider_errors import Refusal
from dsh_core.testing.provider_exchange import ABNORMAL_FINISHES, Answer, Received, Scripted
from dsh_core.testing.provider_history import read_history
from dsh_core.testing.provider_http import Server
from dsh_core.testing.provider_issuer import Issuer
from dsh_core.testing.provider_openai import openai_wire
from dsh_core.testing.provider_responses import responses_wire
from dsh_core.testing.provider_rules import Rules
from dsh_core.testing.provider_wire import Draft, Wire

__all__ = [
    "ABNORMAL_FINISHES",
    "TITLE",
    "Answer",
    "Received",
    "Rules",
    "Scripted",
    "ScriptedProvider",
]

TITLE = "Scripted session"
"""The answer to DSH's request for a session's title."""


class ScriptedProvider:
    """Speaks OpenAI Chat Completions and Responses, and Anthropic Messages, streamed or not.

    `replies` answers steps in order, or is a function of the request. With DSH, `others` answers
    every session but `session` (by default the first to call). `summaries` answers DSH's compaction
    requests and those for the provider's own, its last entry repeating. A request with no reply
    left gets a 400. `count_tokens` is checked like a step, and uses no reply.

    Like a real provider it refuses unpaired calls and results, changed signed thinking, and text
    where Anthropic allows none. Further keywords are the fields of `Rules`, such as
    `window=8_000` or `binds_history=True`. `seed` makes its ids and signatures repeatable.
    """

    def __init__(
        self,
        replies: Iterable[Scripted] | Callable[[Received], Scripted] = (),
        *,
        others: Iterable[Scripted] = (),
        summaries: Iterable[Scripted] = (),
        session: str | None = None,
        seed: int | None = None,
        **rules: Any,
    ) -> None:
        self.script = replies if callable(replies) else None
        self.replies = deque(() if callable(replies) else replies)
        self.others = deque(others)
        self.summaries = deque(summaries)
        self.session = session
        self.rules = Rules(**rules)
        self.requests: list[Received] = []
        self._issuer = Issuer(seed)
        self._count = 0
        self._lock = threading.Lock()
        self._server = Server(self.respond)
        self.closed = self._server.closed
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    @property
    def steps(self) -> list[Received]:
        """The requests other than those for titles, summaries and token counts."""
        return [request for request in self.requests if request.purpose == "step"]

    def add(self, *replies: Scripted) -> None:
        self.replies.extend(replies)

    def close(self) -> None:
        self._server.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def respond(self, request: Received) -> tuple[Answer, Wire]:
        with self._lock:
            self.requests.append(request)
            self._count += 1
            refused = refusal(request, self.rules, self._issuer)
            if refused:
                request.rejected = refused.message
                return Answer(status=400, message=refused.message), Wire([], refused.body)
            if request.purpose == "count":
                return Answer(), Wire([], {"input_tokens": request.input_tokens})
            answer = _as_answer(self._next(request))
            if answer.status != 200:
                return answer, Wire([], Refusal(answer.message).body)
            return answer, self._encode(request, self._draft(request, answer))

    def _next(self, request: Received) -> Scripted:
        if request.purpose == "title":
            return TITLE
        self.session = self.session or request.session
        if request.purpose == "compaction" and self.summaries:
            return self.summaries.popleft() if len(self.summaries) > 1 else self.summaries[0]
        if self.script:
            return self.script(request)
        queue = self.replies if request.session in (None, self.session) else self.others
        if not queue or request.purpose == "compaction":
            return Answer(status=400, message="the script has no reply for this request")
        return queue.popleft()

    def _draft(self, request: Received, answer: Answer) -> Draft:
        blocks = self._issuer.complete(answer.blocks, request, self._count, self.rules)
        finish = answer.finish
        if request.wants_compaction_block:
            blocks = [self._issuer.summary(blocks)]
            finish = "compaction"
        if self.rules.caches:
            request.cached_tokens = self._issuer.cache(request)
        draft = Draft(
            blocks,
            finish=finish,
            cut=answer.cut,
            number=self._count,
            input_tokens=request.input_tokens,
            cached_tokens=request.cached_tokens,
            container=self._issuer.container(request, blocks) if self.rules.containers else None,
        )
        request.output_tokens = draft.output_tokens
        return draft

    def _encode(self, request: Received, draft: Draft) -> Wire:
        if request.protocol == "responses":
            wire = responses_wire(request, draft)
            self._issuer.items.remember(request, wire.whole)
            return wire
        if request.protocol == "anthropic":
            wire = anthropic_wire(request.body, draft, self.rules)
            message = wire.whole
        else:
            wire = openai_wire(request.body, draft, self.rules)
            message = wire.whole["choices"][0]["message"]
        (reply,) = read_history([message])
        self._issuer.signatures.remember(request, reply)
        return wire


def _as_answer(scripted: Scripted) -> Answer:
    if isinstance(scripted, Answer):
        return scripted
    return Answer([scripted] if isinstance(scripted, Block | str) else scripted)
