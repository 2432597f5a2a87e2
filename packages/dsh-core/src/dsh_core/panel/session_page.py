"""What a session's page shows. Each part is worked out when it is first asked for."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

from msgspec import to_builtins

from dsh_core.api.bill import Bill
from dsh_core.api.words import Language
from dsh_core.model.events import Activity
from dsh_core.model.jsonio import Json
from dsh_core.panel.as_run import has_own_settings
from dsh_core.panel.conversation import Row, Rows
from dsh_core.panel.figures import priced_in, repair_count, tallies, total
from dsh_core.panel.heading import Heading, read_heading
from dsh_core.panel.kept_files import KeptFile, kept_files
from dsh_core.panel.logged_failures import logged_failures
from dsh_core.panel.messages import ShownMessage, shown_messages
from dsh_core.panel.timeline import LANGUAGES, Entry, Steps, entries
from dsh_core.panel.withdrawn import without_withdrawn
from dsh_core.runtime.plugins.discovery import Plugin
from dsh_core.runtime.sessions.session import Session


class SessionPage:
    """Words come in both languages where they can, since a saved page chooses one by itself."""

    def __init__(self, session: Session, activities: Sequence[Activity], updated: float) -> None:
        self.session = session
        self.steps = Steps(activities)
        self._activities = activities
        self._updated = updated
        self._entries = list(
            without_withdrawn(entries(activities, self.steps), session.history, self.steps)
        )
        for failure in logged_failures(session.history, activities):
            step = max(self.steps.before(failure.seq), 1)
            self._entries.append(Entry(f"e{failure.seq}", failure, step))
        self._findings: dict[Language, list[Json]] = {}

    def add_entries(self, others: Iterable[Entry]) -> None:
        """Call it before any part is asked for."""
        self._entries += others

    @cached_property
    def heading(self) -> Heading:
        return read_heading(self.session.info, self.session.history, self._updated)[0]

    @cached_property
    def messages(self) -> list[ShownMessage]:
        return shown_messages(self.session, self.steps, self.heading.project)

    @cached_property
    def rows(self) -> Rows:
        return Rows(self.messages, self._entries)

    @cached_property
    def files(self) -> list[KeptFile]:
        return kept_files(self.session, self.messages)

    @cached_property
    def summary(self) -> Json:
        """The top of the page, and the counts on its tabs."""
        session = self.session
        elsewhere = sum(entry.branch is not None for entry in self._entries)
        priced = priced_in(session, self._activities)
        figures = total(tally.figures for tally in tallies(session, priced, self._activities))
        bill = sum((one for _, one in priced), Bill())
        return {
            "heading": to_builtins(self.heading),
            "figures": figures._replace(troubles=figures.troubles + elsewhere).to_json(),
            "verdict": [bill.verdict(language) for language in LANGUAGES],
            "caveats": [" ".join(bill.caveats(language)) for language in LANGUAGES],
            "plot": {
                "sent": [request.data["sent"] for request in self.steps.requests],
                "plain": [request.data["plain"] for request in self.steps.requests],
                "repaired": sorted({e.step for e in self._entries if repair_count(e.activity)}),
                "compacted": [self.steps.before(c.event.seq) for c in session.history.compactions],
            },
            "counts": {
                "timeline": len(self._entries),
                "compactions": len(session.history.compactions),
                "files": len(self.files) + sum(shown.is_shortened for shown in self.messages),
            },
            "hasOwnSettings": has_own_settings(session) or not self.steps.requests,
        }

    def row_json(self, row: Row, *, whole: bool = False) -> Json:
        if isinstance(row, ShownMessage):
            return row.to_json(whole=whole)
        return row.to_json() | self._links_of(row)

    def timeline(self) -> list[Json]:
        ordered = sorted(self._entries, key=lambda entry: entry.activity.seq)
        return [self.row_json(entry) for entry in ordered]

    def kept(self) -> Json:
        """The Files tab."""
        shortened = (shown for shown in self.messages if shown.is_shortened)
        return {
            "files": [file.heading() for file in self.files],
            "messages": [shown.label() | {"start": shown.text[:120]} for shown in shortened],
        }

    def compactions(self) -> list[Json]:
        compactions = self.session.history.compactions
        rows: list[Json] = [
            {
                "key": f"m{compaction.checkpoint.seq}",
                "number": number,
                "summary": compaction.summary,
                "replaced": len(compaction.shadowed_seqs),
                "step": self.steps.before(compaction.event.seq),
                "checks": [],
            }
            for number, compaction in enumerate(compactions, 1)
        ]
        seqs = [compaction.event.seq for compaction in compactions]
        for entry in self._entries:
            activity = entry.activity
            if activity.kind == "compaction" and (count := bisect_right(seqs, activity.seq)):
                rows[count - 1]["checks"].append(entry.to_json())
        return rows

    def findings(self, language: Language) -> list[Json]:
        """Reviewing a long session takes longer than all the rest."""
        if language not in self._findings:
            with self.speaking(language) as session:
                self._findings[language] = [
                    {"plugin": name, "title": finding.title, "text": finding.text}
                    for name, finding in session.review()
                ]
        return self._findings[language]

    @contextmanager
    def speaking(self, language: Language) -> Iterator[Session]:
        """The session, while its plugins answer in `language`."""
        data = self.session.data
        settings = data.settings
        data.settings = replace(settings, language=language)
        try:
            yield self.session
        finally:
            data.settings = settings

    @cached_property
    def _steps_that_shortened(self) -> set[int]:
        return {step for shown in self.messages for step in shown.shortened_at}

    def _links_of(self, entry: Entry) -> Json:
        """The file that a report names, or whether it leads to shortened messages."""
        activity = entry.activity
        if activity.kind in ("archive", "trim"):
            return {"hasTexts": entry.step in self._steps_that_shortened}
        said = f"{activity.text} {activity.data.get('path')}"
        named = (file.heading() for file in self.files if file.path.name in said)
        return {"file": next(named, None)} if "/" in said or "\\" in said else {}


def terms_of(plugins: Sequence[Plugin]) -> Json:
    """By plugin, its words for the codes that it uses."""
    return {
        plugin.name: {code: list(words) for code, words in plugin.spec.terms.items()}
        for plugin in plugins
    }
