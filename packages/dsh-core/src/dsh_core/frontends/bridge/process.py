"""The child's life: its private pipes, a deadline for every call, and an end when DSH has gone."""

import ctypes
import faulthandler
import math
import os
import signal
import sys
import threading
import time
import traceback
from queue import Empty, SimpleQueue
from typing import BinaryIO, NoReturn

from dsh_core.model.jsonio import Json, load_json

GREETING = b"\ndsh-plugins bridge\n"
_SECONDS_TO_SAVE = 1.5
_IDLE_SECONDS = 0.05
_GRACE = 1.1
_PR_SET_PDEATHSIG = 1


class _Watchdog:
    """Prints where the process hangs, and ends it.

    faulthandler's timer needs no GIL, so it also catches a regular expression that never returns.
    """

    def __init__(self) -> None:
        self._fires = 0.0
        self.asides: dict[int, float] = {}
        """By id, the deadlines of the calls that run in threads of their own."""

    def allow(self, seconds: float = math.inf) -> bool:
        """Give the main thread `seconds`. Returns whether there is any deadline to watch."""
        now = time.monotonic()
        seconds = min([seconds, *(max(at - now, 0.001) for at in self.asides.copy().values())])
        if seconds == math.inf:
            self._fires = 0.0
            faulthandler.cancel_dump_traceback_later()
        # Setting the timer starts a thread, so one setting serves calls that follow each other.
        elif not seconds <= self._fires - now <= seconds * _GRACE:
            self._fires = now + seconds * _GRACE
            faulthandler.dump_traceback_later(seconds * _GRACE, exit=True, file=2)
        return seconds < math.inf


def run() -> NoReturn:
    source, sink = _take_pipes()
    _follow_parent()
    faulthandler.enable(all_threads=False)
    lines: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_read, args=(source, lines), daemon=True).start()

    from dsh_core.frontends.bridge.server import Server  # An import may print.

    server, watchdog, writing = Server(), _Watchdog(), threading.Lock()

    def respond(call: Json) -> None:
        answer = server.answer(call)
        watchdog.asides.pop(call["id"], None)
        with writing:
            sink.write(answer + b"\n")
            sink.flush()

    try:
        sink.write(GREETING)
        while line := _next_line(lines, watchdog):
            call = load_json(line)
            watchdog.allow(call["seconds"])
            if call.get("aside"):  # Tools and the panel can be slow, and streams must not wait.
                watchdog.asides[call["id"]] = time.monotonic() + call["seconds"] * _GRACE
                threading.Thread(target=respond, args=(call,), daemon=True).start()
            else:
                respond(call)
    except BrokenPipeError:
        pass  # DSH has gone.
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    server.close()
    os._exit(0)  # A plugin's threads must not keep us alive.


def _take_pipes() -> tuple[BinaryIO, BinaryIO]:
    """Move the protocol to private descriptors. Plugins and their children print to stderr."""
    source, sink = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return source, sink


def _follow_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for DSH, which then lets us save.
    # For a hook that holds the GIL. On Windows Node does the same with a job object.
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _read(source: BinaryIO, lines: SimpleQueue[bytes]) -> None:
    for line in source:
        if line.endswith(b"\n"):
            lines.put(line)
    lines.put(b"")
    time.sleep(_SECONDS_TO_SAVE)
    os._exit(1)


def _next_line(lines: SimpleQueue[bytes], watchdog: _Watchdog) -> bytes:
    while True:
        try:
            return lines.get(timeout=_IDLE_SECONDS)
        except Empty:
            if not watchdog.allow():
                return lines.get()
