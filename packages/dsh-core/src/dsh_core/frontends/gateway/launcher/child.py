"""Runs the client as if the shell had started it: same terminal, same signals, same status."""

import asyncio
import ctypes
import errno
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

if sys.platform == "win32":

    async def run_child(command: Sequence[str], environment: Mapping[str, str]) -> int:
        signal.signal(signal.SIGINT, lambda *_: None)  # The console tells the client too.
        with subprocess.Popen(command, env=environment) as child:
            return await asyncio.to_thread(child.wait)

else:
    _FROM_THE_TERMINAL = (signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP, signal.SIGCONT)
    _OTHERS = (signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)
    _PR_SET_PDEATHSIG = 1

    async def run_child(command: Sequence[str], environment: Mapping[str, str]) -> int:
        """Returns its exit status, or minus the signal that ended it."""
        loop = asyncio.get_running_loop()

        def pass_on(number: int) -> None:
            # The terminal or its shell sends these to the client too. It would take two Ctrl-C
            # as "quit", and a late SIGCONT would undo its next stop.
            if not (number in _FROM_THE_TERMINAL and _has_the_terminal()):
                child.send_signal(number)

        def follow() -> None:
            if child.returncode is None:
                _reap(child)
            if child.returncode is not None and not ended.done():
                ended.set_result(child.returncode)

        ended: asyncio.Future[int] = loop.create_future()
        loop.add_signal_handler(signal.SIGCHLD, follow)
        for number in (*_FROM_THE_TERMINAL, *_OTHERS):
            if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup; it is inherited.
                loop.add_signal_handler(number, pass_on, number)
        child = _start(command, environment)
        return await ended

    def _start(command: Sequence[str], environment: Mapping[str, str]) -> "subprocess.Popen[bytes]":
        def start(*words: str) -> "subprocess.Popen[bytes]":
            # The client gets what descriptors we were given. Python's own are not inherited.
            tie = _tie_to_us()  # One call into C, which takes no lock that a thread may hold.
            return subprocess.Popen(words, env=environment, close_fds=False, preexec_fn=tie)

        try:
            return start(*command)
        except OSError as error:
            if error.errno != errno.ENOEXEC:
                raise
            return start("/bin/sh", *command)  # As a shell runs a script that has no `#!`.

    def _tie_to_us() -> Callable[[], object] | None:
        """If we are killed, the client has no gateway left. Linux can end it then."""
        if sys.platform == "linux":
            return partial(ctypes.CDLL(None).prctl, _PR_SET_PDEATHSIG, int(signal.SIGTERM))
        return None

    def _reap(child: "subprocess.Popen[bytes]") -> None:
        pid, status = os.waitpid(child.pid, os.WNOHANG | os.WUNTRACED)
        if pid and not os.WIFSTOPPED(status):
            child.returncode = os.waitstatus_to_exitcode(status)
        elif pid and _has_the_terminal():
            os.kill(os.getpid(), signal.SIGSTOP)  # After Ctrl-Z the shell waits for us to stop.

    def _has_the_terminal() -> bool:
        with suppress(OSError), Path("/dev/tty").open("rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
        return False


def exit_like(status: int) -> None:
    """A shell ends its loop only if Ctrl-C is what ended the command, so die the same way."""
    if status in (-signal.SIGINT, -signal.SIGTERM):
        signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    sys.exit(status if status >= 0 else 128 - status)
