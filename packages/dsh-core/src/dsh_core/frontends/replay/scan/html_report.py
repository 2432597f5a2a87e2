"""A scan's report as one page, with no script and nothing loaded from elsewhere."""

from collections.abc import Iterable
from html import escape
from importlib.resources import files

from dsh_core.frontends.replay.scan.wording import (
    NEXT,
    TITLE,
    WORTH_TRYING,
    Case,
    Section,
    Wording,
)
from dsh_core.frontends.replay.terminal import harmless

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def report_page(wording: Wording) -> bytes:
    language = wording.language
    title = TITLE.say(language)
    commands = [_text("pre", command) for command in wording.commands()]
    suggestions = [
        _text("p", reason, "soft reason") + _text("pre", command)
        for command, reason in wording.suggestions().items()
    ]
    body = [
        _text("h1", title),
        _text("p", wording.scope(), "soft reason"),
        _text("p", wording.verdict(), "verdict"),
        _table(wording),
        _card(NEXT.say(language), commands or [_text("p", wording.why_no_command())]),
        *(_section(section, number) for number, section in enumerate(wording.sections())),
        _card(WORTH_TRYING.say(language), suggestions) if suggestions else "",
        *(_text("p", note, "soft") for note in (*wording.notes(), *wording.totals.skipped)),
    ]
    style = (files(__package__) / "report.css").read_text("utf-8")
    page = [
        f'<!doctype html><html lang="{language}"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        f"{_text('title', title)}<style>{style}</style>",
        _element("main", body),
    ]
    return "\n".join(page).encode()


def _table(wording: Wording) -> str:
    headings, *rows = wording.table()
    lines = [_element("tr", (_text("th", heading) for heading in headings))]
    for number, (row, group) in enumerate(zip(rows, wording.totals.groups, strict=True)):
        agent, *cells = row
        link = f'<td><a href="#group-{number}">{escape(harmless(agent))}</a></td>'
        kind = ("saves " if group.saves else "") + ("catches" if group.failed_steps else "")
        lines.append(_element("tr", [link, *(_text("td", cell) for cell in cells)], kind))
    return _element("div", [_element("table", lines)], "card table")


def _section(section: Section, number: int) -> str:
    parts = [_text("p", paragraph) for paragraph in section.paragraphs]
    parts += map(_case, section.cases)
    if section.aside:
        parts.append(_text("p", section.aside, "soft"))
    return f'<div id="group-{number}">{_card(section.title, parts)}</div>'


def _case(case: Case) -> str:
    parts = [
        _text("h3", case.title),
        _text("p", case.example),
        _text("blockquote", case.excerpt) if case.excerpt else "",
        _text("pre", case.command),
    ]
    return _element("div", parts, "case")


def _card(title: str, parts: Iterable[str]) -> str:
    return _element("section", [_text("h2", title), *parts], "card")


def _text(tag: str, text: str, classes: str = "") -> str:
    return _element(tag, [escape(harmless(text))], classes)


def _element(tag: str, markup: Iterable[str], classes: str = "") -> str:
    attribute = f' class="{classes}"' if classes else ""
    return f"<{tag}{attribute}>{''.join(markup)}</{tag}>"
