"""Gets a summary of each log, so that no reply is counted twice."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import takewhile

from dsh_core.engine import Host
from dsh_core.frontends.replay.readers.reader import Log
from dsh_core.frontends.replay.recordings import reader_name
from dsh_core.frontends.replay.scan.cache import Cache
from dsh_core.frontends.replay.scan.summary import Summary
from dsh_core.frontends.replay.scan.totals import Totals
from dsh_core.frontends.replay.scan.workers import Job, summaries


@dataclass
class Scanner:
    host: Host
    cache: Cache
    agents: Collection[str]
    """The names of the readers that are wanted, or none for all."""
    since: float
    on_progress: Callable[[float], None]

    def scan(self, logs: Sequence[Log]) -> Totals:
        known = {log: summary for log in logs if (summary := self._remembered(log))}
        known |= self._summarize([Job(log) for log in logs if log not in known])
        wanted = [log for log in logs if self._is_wanted(known[log])]
        # The oldest log that holds a reply counts it.
        wanted.sort(key=lambda log: (*_age(known[log]), str(log)))
        totals = Totals()
        jobs = []
        seen: set[str] = set()
        for log in wanted:
            replies = known[log].replies.split()
            copied = sum(1 for _ in takewhile(seen.__contains__, replies))
            seen.update(replies)
            totals.forks += copied > 0
            if not replies or copied < len(replies):
                jobs.append(Job(log, copied))
        known |= self._summarize([job for job in jobs if job.copied != known[job.log].copied])
        totals.skipped = [known[log].problem for log in logs if known[log].problem]
        for job in reversed(jobs):  # So that the examples are recent.
            totals.add(job.log, known[job.log])
        return totals

    def _remembered(self, log: Log) -> Summary | None:
        summary = self.cache.get(log)
        if summary and (summary.is_replayed or summary.problem or not self._wants(summary.agent)):
            return summary
        return None

    def _is_wanted(self, summary: Summary) -> bool:
        return summary.is_replayed and self._wants(summary.agent) and summary.ended >= self.since

    def _wants(self, agent: str) -> bool:
        return not self.agents or reader_name(agent) in self.agents

    def _summarize(self, jobs: Sequence[Job]) -> dict[Log, Summary]:
        made = {}
        for log, summary in summaries(self.host, jobs, self.agents, self.on_progress):
            made[log] = summary
            self.cache.put(log, summary)
        return made


def _age(summary: Summary) -> tuple[float, bool, float]:
    """A fork starts when its origin did, and mostly ends later."""
    return summary.started, summary.is_subagent, summary.ended
