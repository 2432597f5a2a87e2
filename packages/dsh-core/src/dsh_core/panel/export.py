"""A session's page as one file."""

import time
from collections.abc import Sequence

from dsh_core.model.events import Activity
from dsh_core.model.jsonio import Json
from dsh_core.panel.assets import page
from dsh_core.panel.messages import ShownMessage
from dsh_core.panel.session_page import SessionPage, terms_of
from dsh_core.panel.timeline import LANGUAGES
from dsh_core.runtime.host import Host
from dsh_core.runtime.plugins.discovery import CORE
from dsh_core.runtime.sessions.session import Session

MAX_EMBEDDED_CHARS = 16_000_000
"""Of files and messages, newest first. Of a message beyond that, the page has only the start."""


def session_html(host: Host, session: Session, activities: Sequence[Activity]) -> str:
    return page_html(host, SessionPage(session, activities, time.time()))


def page_html(host: Host, shown: SessionPage) -> str:
    room = MAX_EMBEDDED_CHARS
    contents: dict[str, Json] = {}
    for file in reversed(shown.files):
        content = file.content(shown.session)
        if (size := len(content.get("text", ""))) <= room:
            contents[file.key] = content
            room -= size
    rows = []
    for row in reversed(shown.rows.rows):
        size = row.message.size if isinstance(row, ShownMessage) else 0
        rows.append(shown.row_json(row, whole=size <= room))
        room -= size if size <= room else 0
    data = {
        "summary": shown.summary | {"terms": terms_of(host.plugins)},
        "rows": rows[::-1],
        "positions": shown.rows.positions,
        "timeline": shown.timeline(),
        "compactions": shown.compactions(),
        "kept": shown.kept(),
        "contents": contents,
        "findings": {language: shown.findings(language) for language in LANGUAGES},
    }
    language = shown.session.settings.values[CORE].language
    title = shown.heading.title or shown.session.id
    return page("exported.js", title, {"page": data, "language": language}).decode()
