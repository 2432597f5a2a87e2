"""A session's page as one file."""

from collections.abc import Sequence

from dsh_core.model.events import Activity
from dsh_core.panel.assets import page
from dsh_core.panel.kept_texts import content_of, kept_texts
from dsh_core.panel.session_page import findings, session_page
from dsh_core.runtime.host import Host
from dsh_core.runtime.plugins.discovery import CORE
from dsh_core.runtime.sessions.session import Session

MAX_EMBEDDED_CHARS = 16_000_000
"""Of archives and handoffs, newest first. The page lists the rest without their text."""


def session_html(host: Host, session: Session, activities: Sequence[Activity]) -> str:
    data = session_page(session, activities) | {"findings": findings(session)}
    room = MAX_EMBEDDED_CHARS
    for heading, file in zip(data["files"][::-1], kept_texts(session)[::-1], strict=True):
        content = content_of(session, file)
        if (size := content.get("size", 0)) <= room:
            heading.update(content)
            room -= size
    language = session.settings.values[CORE].language
    title = session.info.title or session.id
    return page("exported.js", title, {"page": data, "language": language}).decode()
