"""The panel's routes as plain functions. Whoever serves them checks the sign-in first."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json, dump_json, load_json
from dsh_core.model.requests import Route
from dsh_core.panel.export import session_html
from dsh_core.panel.inputs import tool_form
from dsh_core.panel.kept_texts import content_of, kept_texts
from dsh_core.panel.rules import put_rules, rules_state
from dsh_core.panel.session_page import (
    findings,
    session_heading,
    session_page,
)
from dsh_core.panel.settings import (
    Scope,
    StaleError,
    badge,
    only_if_seen,
    reset_settings,
    settings_view,
)
from dsh_core.panel.turn_lines import turn_lines
from dsh_core.runtime.host import Host
from dsh_core.runtime.plugins.discovery import CORE
from dsh_core.runtime.sessions.session import Session
from dsh_core.storage.database import StoreError

MAX_BODY_BYTES = 1 << 20
HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    """`/api/<name>`, or one of `rule_paths`."""
    query: Mapping[str, str] = field(default_factory=dict)
    body: bytes | str = b""
    live_routes: Sequence[Route] | None = None
    next_route: Route | None = None
    """What DSH's composer has chosen for the session that is asked about."""

    @property
    def language(self) -> str:
        return self.query.get("language", "en")

    def json(self) -> Json:
        if not isinstance(value := load_json(self.body), dict):
            raise InputError("the body must be a JSON object")
        return value


class Answer(NamedTuple):
    status: int
    body: bytes
    type: str = "application/json"

    @property
    def headers(self) -> dict[str, str]:
        # A browser that shows a refusal would ask for an icon, which the gateway passes upstream.
        policy = {"Content-Security-Policy": "default-src 'none'"} if self.status >= 400 else {}
        return HEADERS | policy | {"Content-Type": f"{self.type}; charset=utf-8"}


class NotFoundError(InputError):
    """No such session, file or tool."""


def failure(status: int, message: str) -> Answer:
    return Answer(status, dump_json({"error": message}))


def rule_paths(host: Host) -> list[str]:
    return [f"/dsh-{plugin.name}/{leaf}" for plugin in host.plugins for leaf in ("state", "rules")]


def _need(values: Mapping[str, Any], key: str, kind: type = str) -> Any:
    value = values.get(key)
    if not isinstance(value, kind) or value == "":
        raise InputError(f"{key} must be given, as {'an object' if kind is dict else 'text'}")
    return value


def _scope(call: Call) -> Scope:
    # An empty id must not quietly stand for everyone.
    ids = {key: _need(call.query, key) for key in ("session", "provider") if key in call.query}
    scope = Scope(**ids, route=call.next_route)
    if scope.session and scope.provider:
        raise InputError("give a session or a provider, not both")
    return scope


class Api:
    """Safe to call from any thread: it reads the store, never a session that is being run."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._read_only = {
            tool.name: (plugin.name, tool)
            for plugin in host.plugins
            for tool in plugin.spec.tools
            if tool.read_only
        }
        self._lock = threading.Lock()
        self._copy: tuple[object, Session] | None = None
        self._routes: dict[str, dict[str, Callable[[Call], Json]]] = {
            "/api/settings": {"GET": self._settings, "PUT": self._change, "DELETE": self._reset},
            "/api/badge": {"GET": self._badge},
            "/api/sessions": {"GET": self._sessions},
            "/api/session": {"GET": self._session},
            "/api/findings": {"GET": self._findings},
            "/api/revision": {"GET": self._revision},
            "/api/turns": {"GET": self._turns},
            "/api/files": {"GET": self._files},
            "/api/export": {"GET": self._export},
            "/api/tool": {"POST": self._tool},
        }
        for path in rule_paths(host):
            rules = {"PUT": self._put_rules, "DELETE": self._delete_rules}
            self._routes[path] = {"GET": self._state} if path.endswith("/state") else dict(rules)

    def answer(self, call: Call) -> Answer:
        if (methods := self._routes.get(call.path)) is None:
            return failure(404, f"no route {call.path}")
        if call.method not in methods:
            return failure(405, f"{call.path} takes {', '.join(methods)}")
        try:
            return Answer(200, dump_json(methods[call.method](call)))
        except NotFoundError as error:
            return failure(404, str(error))
        except StoreError as error:
            return failure(503, str(error))
        except StaleError as error:
            return failure(409, error.phrase.say(call.language))
        except InputError as error:
            return failure(400, error.phrase.say(call.language))

    def _settings(self, call: Call) -> Json:
        return settings_view(self._host, _scope(call), call.live_routes, call.language)

    def _change(self, call: Call) -> Json:
        body = call.json()
        changes = {name: _need(body, name, dict) for name in body}
        with only_if_seen(self._host, _scope(call), call.query.get("seen")):
            self._host.settings.save_all(_scope(call).name, changes)
        return self._settings(call)

    def _reset(self, call: Call) -> Json:
        with only_if_seen(self._host, _scope(call), call.query.get("seen")):
            reset_settings(self._host, _scope(call), call.query.get("name"))
        return self._settings(call)

    def _badge(self, call: Call) -> Json:
        return badge(self._host, _scope(call), call.language)

    def _state(self, call: Call) -> Json:
        scope = Scope(call.query.get("sessionId") or None, route=call.next_route)
        return rules_state(self._host, _namespace(call), scope)

    def _put_rules(self, call: Call) -> Json:
        body, namespace = call.json(), _namespace(call)
        scope = Scope(_need(body, "sessionId"), route=call.next_route)
        ignored = put_rules(self._host, namespace, scope, _need(body, "rules", dict))
        return rules_state(self._host, namespace, scope) | {"ignored": ignored}

    def _delete_rules(self, call: Call) -> Json:
        reset_settings(self._host, Scope(_need(call.query, "sessionId")), _namespace(call))
        return self._state(call)

    def _sessions(self, _: Call) -> Json:
        store = self._host.store
        recent = store.sessions.recent() if store.exists else []
        return {"sessions": [session_heading(info) | {"time": at * 1000} for info, at in recent]}

    def _revision(self, call: Call) -> Json:
        store, id_ = self._host.store, _need(call.query, "session")
        return {"revision": store.sessions.revision(id_) if store.exists else 0}

    def _turns(self, call: Call) -> Json:
        session = _need(call.query, "session")
        core = self._host.resolve(session=session).values[CORE]
        return turn_lines(self._host.activities(session), core.chosen_language(call.language))

    def _session(self, call: Call) -> Json:
        revision = self._revision(call)
        with self._open(call) as session:
            page = session_page(session, self._host.activities(session.id))
        return page | revision | {"tools": [tool_form(*own) for own in self._read_only.values()]}

    def _findings(self, call: Call) -> Json:
        with self._open(call) as session:
            return {"findings": findings(session)}

    def _export(self, call: Call) -> Json:
        with self._open(call) as session:
            return {"html": session_html(self._host, session, self._host.activities(session.id))}

    def _files(self, call: Call) -> Json:
        indexes, preview = _need(call.query, "indexes").split(","), call.query.get("preview")
        with self._open(call) as session:
            files = {str(at): file for at, file in enumerate(kept_texts(session))}
        if missing := [index for index in indexes if index not in files]:
            raise NotFoundError(f"the session has no file number {missing[0]}")
        wanted = (files[index] for index in dict.fromkeys(indexes))
        return {"files": [content_of(session, f, preview=preview == "true") for f in wanted]}

    def _tool(self, call: Call) -> Json:
        body = call.json()
        name, arguments = _need(body, "name"), _need(body, "arguments", dict)
        if name not in self._read_only:
            raise NotFoundError(f"no plugin has a read-only tool named {name}")
        with self._open(call) as session:
            result = session.call_tool(name, arguments)
        return {"error" if result.is_error else "text": result.text}

    @contextmanager
    def _open(self, call: Call) -> Iterator[Session]:
        """A copy of the session. The last one is kept, so that searches share its index."""
        id_, language = _need(call.query, "session"), call.query.get("language")
        key = (id_, language, self._revision(call), self._host.resolve(session=id_).values)
        with self._lock:
            if self._copy is None or self._copy[0] != key:
                session = self._host.read_only_copy(id_, {CORE: {"language": language}})
                if session is None:
                    raise NotFoundError(f"no stored session has the id {id_}")
                self._copy = key, session
            yield self._copy[1]


def _namespace(call: Call) -> str:
    return call.path.split("/")[1].removeprefix("dsh-")
