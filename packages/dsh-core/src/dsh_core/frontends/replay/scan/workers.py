"""Summarizes logs on every core."""

import gc
import os
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache
from queue import Empty, SimpleQueue
from typing import NamedTuple

from dsh_core.engine import Host
from dsh_core.frontends.replay.readers.reader import Log
from dsh_core.frontends.replay.scan.summary import Summary, summarize
from dsh_core.model.errors import InputError
from dsh_core.model.processes import begin_as_worker

_BYTES_PER_WORKER = 1 << 20
"""Less is replayed before another process has started."""
_WAIT_SECONDS = 0.5
_MOST_WORKERS = 61  # Windows' limit.


class Job(NamedTuple):
    log: Log
    copied: int = 0


def summaries(
    host: Host, jobs: Sequence[Job], agents: Collection[str], on_progress: Callable[[float], None]
) -> Iterator[tuple[Log, Summary]]:
    """As they are done. Each process holds one session at a time."""
    total = sum(job.log.size for job in jobs)
    done = 0

    def show(underway: float = 0) -> None:
        on_progress((done + underway) / max(total, 1))

    count = min(_cores(), len(jobs), total // _BYTES_PER_WORKER, _MOST_WORKERS)
    if count > 1:
        made = _from_workers(count, jobs, agents, show)
    else:
        gc.freeze()
        made = ((job.log, _summarize(host, job, agents, show)) for job in jobs)
    for log, summary in made:
        done += log.size
        yield log, summary
        show()


def _cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _summarize(
    host: Host, job: Job, agents: Collection[str], on_bytes: Callable[[float], None]
) -> Summary:
    log = job.log
    summary = summarize(host, log, job.copied, agents, lambda share: on_bytes(share * log.size))
    gc.collect()  # A session refers to itself, so nothing else frees it soon.
    return summary


def _from_workers(
    count: int, jobs: Sequence[Job], agents: Collection[str], on_wait: Callable[[], None]
) -> Iterator[tuple[Log, Summary]]:
    # A scan that has nothing new to read is too short to load these.
    from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
    from multiprocessing import get_context

    # Not forked, since SQLite's connections must not cross into another process.
    pool = ProcessPoolExecutor(count, get_context("spawn"), begin_as_worker, gc.get_threshold())
    finished: SimpleQueue[Future[Summary]] = SimpleQueue()
    largest_first = sorted(jobs, key=lambda job: -job.log.size)
    try:
        logs = {pool.submit(_work, job, agents): job.log for job in largest_first}
        for future in logs:
            future.add_done_callback(finished.put)
        while logs:
            try:
                future = finished.get(timeout=_WAIT_SECONDS)
            except Empty:
                on_wait()
            else:
                yield logs.pop(future), future.result()
    except BrokenExecutor:
        raise InputError(
            "a process of the scan was ended, perhaps for lack of memory; narrow the scan with "
            "--agent, --since or a folder"
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _work(job: Job, agents: Collection[str]) -> Summary:
    return _summarize(_workers_host(), job, agents, lambda size: None)


@cache
def _workers_host() -> Host:
    host = Host()
    gc.freeze()
    return host
