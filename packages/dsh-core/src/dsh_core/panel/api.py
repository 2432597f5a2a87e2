"""The panel's routes as plain functions. Whoever serves them checks the sign-in first."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json, dump_json
from dsh_core.panel.calls import Answer, Call, failure, rule_paths
from dsh_core.panel.digest import pricing_stamp
from dsh_core.panel.pages import NotFoundError, Pages
from dsh_core.panel.query import Query
from dsh_core.panel.rules import put_rules, rules_state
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
from dsh_core.storage.database import StoreError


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
        self._pages = Pages(host)
        self._routes: dict[str, dict[str, Callable[[Call], Json]]] = {
            "/api/settings": {"GET": self._settings, "PUT": self._change, "DELETE": self._reset},
            "/api/badge": {"GET": self._badge},
            "/api/turns": {"GET": self._turns},
            "/api/revision": {"GET": self._revision},
            "/api/tool": {"POST": self._tool},
        }
        self.slow_paths = {"/api/tool"}
        """Those that may read whole sessions."""
        for name, read in self._pages.readers().items():
            self._routes[f"/api/{name}"] = {"GET": partial(_with_query, read)}
            self.slow_paths.add(f"/api/{name}")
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
            return failure(404, error.phrase.say(call.language))
        except StoreError as error:
            return failure(503, str(error))
        except StaleError as error:
            return failure(409, error.phrase.say(call.language))
        except InputError as error:
            return failure(400, error.phrase.say(call.language))

    def _revision(self, _: Call) -> Json:
        """Pages ask this often, and for more only when the answer changes."""
        store = self._host.store
        if not store.exists:
            return {"revision": ""}
        return {"revision": store.digests.version_of_all() + pricing_stamp(self._host)}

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

    def _turns(self, call: Call) -> Json:
        session = _need(call.query, "session")
        core = self._host.resolve(session=session).values[CORE]
        return turn_lines(self._host.activities(session), core.chosen_language(call.language))

    def _tool(self, call: Call) -> Json:
        body = call.json()
        name, arguments = _need(body, "name"), _need(body, "arguments", dict)
        return self._pages.run_tool(Query(call.query), name, arguments)


def _with_query(read: Callable[[Query], Json], call: Call) -> Json:
    return read(Query(call.query))


def _namespace(call: Call) -> str:
    return call.path.split("/")[1].removeprefix("dsh-")
