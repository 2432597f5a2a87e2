"""A scripted model provider on 127.0.0.1, for real clients and for stock DSH.

    with ScriptedProvider(["Hello.", [Reasoning("Look first."), call("read", path="a")]]) as p:
        OpenAI(base_url=p.url + "/v1", api_key="k")  # or Anthropic(base_url=p.url, …)
        ...
        p.steps[0].body["messages"]

It has its own encoders and none of the product's, so that each checks the other.
"""

import contextlib
import json
import select
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self, TypeAlias

from dsh_core.model.jsonio import Json
from dsh_core.model.messages import Block
from dsh_core.testing.provider_rules import Rules
from dsh_core.testing.provider_wire import Wire, anthropic_wire, openai_wire
from dsh_core.testing.streams import Cut, reply_chunks

TITLE = "Scripted session"


@dataclass(frozen=True)
class Answer:
    """One reply. `blocks`, `finish` and `cut` are as in `reply_chunks`.

    `Reasoning(text, replay={"signature": "…"})` is signed, in Anthropic's protocol.
    """

    blocks: Sequence[Block | str] = ()
    finish: str | None = None
    cut: Cut = 4
    wait: float = 0
    """Seconds before the response begins."""
    delay: float = 0
    """Seconds before each delta."""
    stop_after: int | None = None
    """End the stream after this many deltas, in the way that `ending` says."""
    ending: str = "clean"
    """`clean` ends the body, `drop` closes the socket, and `stall` waits for the client to go."""
    status: int = 200
    """Any other makes the reply an error that says `message`."""
    message: str = "scripted failure"
    headers: dict[str, str] = field(default_factory=dict)
    raw: Sequence[bytes] | None = None
    """The exact body, one write each, in place of `blocks` or `message`."""


Scripted: TypeAlias = Answer | Block | str | Sequence[Block | str]


@dataclass
class Received:
    method: str
    path: str
    headers: dict[str, str]
    """With lower-case names."""
    raw: bytes
    body: Json
    """Empty unless `raw` is a JSON object."""
    rejected: str | None = None
    """Why a real provider would have refused it, as this one did."""
    sent: int = 0
    """Bytes of the reply's body written so far."""
    left: threading.Event = field(default_factory=threading.Event)
    """Set if the client closed the connection before the reply's end."""

    @property
    def session(self) -> str | None:
        return self.headers.get("x-deepseek-harness-session-id")

    @property
    def purpose(self) -> str:
        """`step`, or one of DSH's side requests: `compaction` or `title`."""
        if "x-deepseek-harness-compact" in self.headers:
            return "compaction"
        return "title" if self.session and "tools" not in self.body else "step"


class ScriptedProvider:
    """Speaks OpenAI Chat Completions and Anthropic Messages, streamed or not.

    `replies` answers steps in order, or is a function of the request. With DSH, `others` answers
    every session but `session` (by default the first to call), and `summaries` the compaction
    requests, its last entry repeating. A request that has no reply left gets a 400.

    Like a real provider it refuses unpaired calls and results, changed signed thinking, and text
    where Anthropic allows none. With `binds_history` it also refuses a change ahead of a signature,
    and with `needs_reasoning` a tool-calling OpenAI message without `reasoning_content`.
    """

    def __init__(
        self,
        replies: Iterable[Scripted] | Callable[[Received], Scripted] = (),
        *,
        others: Iterable[Scripted] = (),
        summaries: Iterable[Scripted] = (),
        session: str | None = None,
        binds_history: bool = False,
        needs_reasoning: bool = False,
        reasoning_field: str = "reasoning_content",
    ) -> None:
        self.script = replies if callable(replies) else None
        self.replies = deque(() if callable(replies) else replies)
        self.others, self.summaries = deque(others), deque(summaries)
        self.session = session
        self.reasoning_field = reasoning_field
        self.rules = Rules(binds_history, needs_reasoning)
        self.requests: list[Received] = []
        self.closed = threading.Event()
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.provider = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def steps(self) -> list[Received]:
        """The requests other than DSH's for titles and summaries."""
        return [request for request in self.requests if request.purpose == "step"]

    def add(self, *replies: Scripted) -> None:
        self.replies.extend(replies)

    def close(self) -> None:
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def respond(self, request: Received) -> tuple[Answer, Wire]:
        anthropic = request.path.partition("?")[0].endswith("/messages")
        with self._lock:
            self.requests.append(request)
            number = len(self.requests)
            request.rejected = self.rules.refusal(request.body, anthropic)
            scripted = (
                Answer(status=400, message=request.rejected)
                if request.rejected
                else self._next(request)
            )
            if not isinstance(scripted, Answer):
                scripted = Answer([scripted] if isinstance(scripted, Block | str) else scripted)
            if anthropic:
                self.rules.remember(request.body, scripted.blocks)
        chunks = reply_chunks(
            *scripted.blocks, finish=scripted.finish, cut=scripted.cut, call_prefix=f"c{number}_"
        )
        tokens = len(request.raw) // 4
        if anthropic:
            return scripted, anthropic_wire(request.body, chunks, number, tokens)
        return scripted, openai_wire(request.body, chunks, number, tokens, self.reasoning_field)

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


class _Server(ThreadingHTTPServer):
    request_queue_size = 256
    provider: ScriptedProvider


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_POST(self) -> None:
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        body = None
        with contextlib.suppress(ValueError, RecursionError):
            body = json.loads(raw)
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Received(
            self.command, self.path, headers, raw, body if isinstance(body, dict) else {}
        )
        try:
            self._send(request, *self.server.provider.respond(request))
        except ConnectionError:
            request.left.set()
            raise

    do_GET = do_DELETE = do_POST

    def _send(self, request: Received, answer: Answer, wire: Wire) -> None:
        streamed = answer.status == 200 and bool(request.body.get("stream"))
        self._pause(answer.wait)
        self.send_response(answer.status)
        kind = "text/event-stream" if streamed else "application/json"
        for name, value in ({"content-type": kind} | answer.headers).items():
            self.send_header(name, value)
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for data in self._body(answer, wire, streamed):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
            request.sent += len(data)
        if answer.ending == "stall":
            self._pause(3600)
        if answer.ending == "drop":
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")

    def _body(self, answer: Answer, wire: Wire, streamed: bool) -> Iterator[bytes]:
        if answer.raw is not None:
            for data in filter(None, answer.raw):
                self._pause(answer.delay)
                yield data
        elif answer.status != 200:
            error = {"type": "invalid_request_error", "message": answer.message}
            yield json.dumps({"type": "error", "error": error}).encode()
        elif not streamed:
            yield json.dumps(wire.whole).encode()
        else:
            deltas = 0
            for data, is_delta in wire.events:
                if deltas == answer.stop_after and (is_delta or deltas):
                    return
                if is_delta:
                    deltas += 1
                    self._pause(answer.delay)
                yield data

    def _pause(self, seconds: float) -> None:
        """Sleep, and notice a client that leaves meanwhile."""
        while seconds > 0:
            gone, _, _ = select.select([self.connection], [], [], min(seconds, 0.05))
            if gone or self.server.provider.closed.is_set():
                raise ConnectionAbortedError
            seconds -= 0.05
