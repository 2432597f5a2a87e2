"""A scan's report for the terminal."""

from collections.abc import Iterator
from typing import Any

from click import style

from dsh_core.frontends.replay.scan.wording import NEXT, TITLE, WORTH_TRYING, Section, Wording
from dsh_core.frontends.replay.terminal import harmless, one_line, table, wrap


def report_lines(wording: Wording) -> Iterator[str]:
    language = wording.language
    yield style(TITLE.say(language), bold=True)
    yield from (wording.scope(), "", *table(wording.table(), numeric_from=2), "")
    yield from _indented(wording.verdict(), 0, bold=True)
    for section in wording.sections():
        yield from ("", *_section_lines(section))
    yield ""
    for note in wording.notes():
        yield from _indented(note, 0, dim=True)
    if suggestions := wording.suggestions():
        yield from ("", style(WORTH_TRYING.say(language), bold=True))
    for command, reason in suggestions.items():
        # As comments, so that the whole passage can be pasted into a shell.
        yield from (style(f"  # {line}", dim=True) for line in wrap(reason, 4))
        yield f"  {harmless(command)}"
    yield from ("", style(NEXT.say(language), bold=True))
    yield from (f"  {line}" for line in wording.commands() or [wording.why_no_command()])


def _section_lines(section: Section) -> Iterator[str]:
    yield style(one_line(section.title), bold=True)
    for paragraph in section.paragraphs:
        yield from _indented(paragraph, 2)
    for case in section.cases:
        yield from _indented(case.title, 2, fg="yellow")
        yield from _indented(case.example, 4)
        if case.excerpt:
            yield from (style(f"    │ {line}", dim=True) for line in wrap(case.excerpt, 6))
        yield f"    {harmless(case.command)}"
    if section.aside:
        yield from _indented(section.aside, 2, dim=True)


def _indented(text: str, indent: int, **styles: Any) -> Iterator[str]:
    return (" " * indent + style(line, **styles) for line in wrap(text, indent))
