"""The scripted provider's HTTP server, which paces and breaks a reply as its `Answer` says."""

import contextlib
import json
import select
import threading
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from dsh_core.testing.provider_exchange import Answer, Received
from dsh_core.testing.provider_wire import Wire


class Server(ThreadingHTTPServer):
    """Serves on a free port of 127.0.0.1 until it is closed."""

    request_queue_size = 256

    def __init__(self, respond: Callable[[Received], tuple[Answer, Wire]]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond = respond
        self.closed = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self) -> None:
        self.closed.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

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
            self._send(request, *self.server.respond(request))
        except ConnectionError:
            request.left.set()
            raise

    do_GET = do_DELETE = do_POST

    def _send(self, request: Received, answer: Answer, wire: Wire) -> None:
        streamed = answer.status == 200 and bool(request.body.get("stream") and wire.events)
        self._pause(answer.wait)
        self.send_response(answer.status)
        kind = "text/event-stream" if streamed else "application/json"
        for name, value in {"content-type": kind, **answer.headers}.items():
            if value is not None:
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
            if gone or self.server.closed.is_set():
                raise ConnectionAbortedError
            seconds -= 0.05
