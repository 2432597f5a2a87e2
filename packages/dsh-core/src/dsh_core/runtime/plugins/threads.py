"""Threads that can be left behind. The standard pool waits at exit for one that never returns."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeAlias, TypeVar

_MAX_IDLE = 16
_T = TypeVar("_T")
_Jobs: TypeAlias = "SimpleQueue[tuple[Callable[[], Any], Future[Any]]]"
_idle: list[_Jobs] = []


def in_thread(work: Callable[[], _T]) -> "Future[_T]":
    """Begin `work` at once, in an idle thread or a new one."""
    future: Future[_T] = Future()
    future.set_running_or_notify_cancel()
    try:
        jobs = _idle.pop()
    except IndexError:
        jobs = SimpleQueue()
        threading.Thread(target=_serve, args=(jobs,), daemon=True).start()
    jobs.put((work, future))
    return future


def _serve(jobs: _Jobs) -> None:
    while True:
        _run(*jobs.get())
        if len(_idle) >= _MAX_IDLE:
            return
        _idle.append(jobs)


def _run(work: Callable[[], _T], future: "Future[_T]") -> None:
    try:
        future.set_result(work())
    except BaseException as error:
        future.set_exception(error)
