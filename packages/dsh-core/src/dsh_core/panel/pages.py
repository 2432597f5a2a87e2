"""Answers the overview, the list of sessions and a session's page, from the store."""

import threading
from collections.abc import Callable
from functools import partial

from dsh_core.api.words import Words
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json
from dsh_core.panel.as_run import copy_as_run
from dsh_core.panel.branches import failures_elsewhere
from dsh_core.panel.catalog import Catalog
from dsh_core.panel.conversation import hit_json
from dsh_core.panel.export import page_html
from dsh_core.panel.heading import REPLAY
from dsh_core.panel.inputs import tool_form
from dsh_core.panel.overview import overview
from dsh_core.panel.query import Query
from dsh_core.panel.session_list import branch_json, session_list
from dsh_core.panel.session_page import SessionPage, terms_of
from dsh_core.runtime.host import Host
from dsh_core.storage.home import size_of_home

_CATCH_UP_SECONDS = 0.3
"""An answer that leaves sessions unread says how many, and the page asks again."""
_NO_SESSION = Words("no stored session has the id {id}", "没有 ID 为 {id} 的已存会话")
_NO_PLACE = Words("this session has nothing at {key}", "本会话中没有 {key}")

Reader = Callable[[Query], Json]


class NotFoundError(InputError):
    """No such session, file or tool."""


class Pages:
    """Safe to call from any thread."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._catalog = Catalog(host)
        self._lock = threading.Lock()
        self._last: tuple[object, SessionPage] | None = None
        self._read_only = {
            tool.name: (plugin.name, tool)
            for plugin in host.plugins
            for tool in plugin.spec.tools
            if tool.read_only
        }

    def readers(self) -> dict[str, Reader]:
        """Those that read sessions, one at a time, by the name of their route."""
        in_turn: dict[str, Reader] = {
            "overview": self._overview,
            "store": self._store,
            "sessions": self._sessions,
            "session": self._session,
            "conversation": self._conversation,
            "row": self._row,
            "search": self._search,
            "file": self._file,
            "timeline": lambda query: {"entries": self._page(query).timeline()},
            "compactions": lambda query: {"compactions": self._page(query).compactions()},
            "kept": lambda query: self._page(query).kept(),
            "findings": lambda query: {"findings": self._page(query).findings(query.language)},
            "export": lambda query: {"html": page_html(self._host, self._page(query))},
        }
        return {name: partial(self._in_turn, read) for name, read in in_turn.items()}

    def run_tool(self, query: Query, name: str, arguments: Json) -> Json:
        if name not in self._read_only:
            raise NotFoundError(f"no plugin has a read-only tool named {name}")
        with self._lock:
            self._catalog.refresh()
            with self._page(query).speaking(query.language) as session:
                result = session.call_tool(name, arguments)
        return {"error" if result.is_error else "text": result.text}

    def _in_turn(self, read: Reader, query: Query) -> Json:
        with self._lock:
            self._catalog.refresh()
            return read(query)

    def _store(self, _: Query) -> Json:
        return {"home": str(self._host.home), "bytes": size_of_home(self._host.home)}

    def _overview(self, query: Query) -> Json:
        unread = self._catalog.catch_up(_CATCH_UP_SECONDS)
        found = overview(self._catalog, query.get("period"), query.get("origin", "all"))
        return found | {"unread": unread}

    def _sessions(self, query: Query) -> Json:
        unread = self._catalog.catch_up(_CATCH_UP_SECONDS)
        return session_list(self._catalog, query) | {"unread": unread}

    def _session(self, query: Query) -> Json:
        """With `follow`, the branch in which the session last went on."""
        catalog = self._catalog
        id_ = query.need("session")
        catalog.catch_up(_CATCH_UP_SECONDS, only_new=True)
        page = self._open(catalog.grouping.newest_from(id_) if query.get("follow") else id_)
        branches = catalog.grouping.branches(page.session.id)
        if len(branches) == 1:
            branches = []
        for branch in branches:
            catalog.read(branch)
        return page.summary | {
            "branches": [branch_json(branch, catalog.grouping) for branch in branches],
            "isParentStored": page.session.info.header.parent in catalog.sessions,
            "terms": terms_of(self._host.plugins),
            "tools": [tool_form(*own) for own in self._read_only.values()],
        }

    def _conversation(self, query: Query) -> Json:
        page = self._page(query)
        rows = page.rows.rows
        wanted = rows[query.start : query.start + query.count]
        return {"total": len(rows), "rows": [page.row_json(row) for row in wanted]}

    def _row(self, query: Query) -> Json:
        page = self._page(query)
        key = query.need("key")
        if (position := page.rows.positions.get(key)) is None:
            raise NotFoundError(_NO_PLACE.fill(key=key))
        return {"position": position, "row": page.row_json(page.rows.rows[position], whole=True)}

    def _search(self, query: Query) -> Json:
        found = self._page(query).rows.search(query.search)
        wanted = found[query.start : query.start + query.count]
        return {"found": len(found), "hits": [hit_json(row, query.search) for row in wanted]}

    def _file(self, query: Query) -> Json:
        page = self._page(query)
        key = query.need("key")
        if (file := next((file for file in page.files if file.key == key), None)) is None:
            raise NotFoundError(_NO_PLACE.fill(key=key))
        return file.content(page.session)

    def _page(self, query: Query) -> SessionPage:
        return self._open(query.need("session"))

    def _open(self, id_: str) -> SessionPage:
        """The last one is kept, so that paging and searching read the session once."""
        host = self._host
        catalog = self._catalog
        branches = catalog.grouping.branches(id_)
        key = (id_, [branch.saved for branch in branches], catalog.pricing)
        if self._last and self._last[0] == key:
            return self._last[1]
        self._last = None  # Two long sessions need not be in memory at once.
        session = copy_as_run(host, id_) if branches else None
        if session is None:
            raise NotFoundError(_NO_SESSION.fill(id=id_))
        page = SessionPage(session, host.activities(id_), catalog.sessions[id_].saved[1])
        others = [one for one in branches if one.id != id_ and one.info.frontend != REPLAY]
        for other in others:
            catalog.read(other)
        page.add_entries(failures_elsewhere(host.store.sessions, session.info, others, page.steps))
        self._last = key, page
        return page
