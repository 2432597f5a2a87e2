"""Answers the JavaScript plugin's calls."""

from functools import cached_property
from typing import Any

from dsh_core.frontends.bridge import PROTOCOL
from dsh_core.frontends.bridge.blame import blame
from dsh_core.frontends.bridge.log_formats import LogFormat
from dsh_core.frontends.bridge.served_session import METHODS, ServedSession
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json, dump_json
from dsh_core.runtime.host import Host
from dsh_core.runtime.plugins.discovery import PLUGIN_ERRORS, describe
from dsh_core.runtime.plugins.dispatch import log
from dsh_core.runtime.sessions.frontend import Frontend
from dsh_core.runtime.sessions.session import Session
from dsh_core.storage.database import StoreError

FRONTEND = Frontend("dsh")


class Server:
    def __init__(self) -> None:
        self._set_aside: dict[str, str] = {}
        self._interruptions: list[str] = []
        self._served: dict[str, ServedSession] = {}

    @cached_property
    def host(self) -> Host:
        """Made by `hello`, which says what to leave out."""
        return Host(set_aside=self._set_aside)

    def answer(self, call: Json) -> bytes:
        method, address = call["method"], {"id": call["id"]}
        try:
            return dump_json(address | {"result": self._call(method, call.get("params") or {})})
        except InputError as error:
            return dump_json(address | {"error": str(error)})
        except PLUGIN_ERRORS as error:
            log.exception("%s failed", method)
            return dump_json(address | {"error": f"{method} failed: {describe(error)}"})

    def close(self) -> None:
        if "host" in vars(self):
            self.host.close()

    def _call(self, method: str, params: Json) -> Any:
        if method in METHODS:
            return METHODS[method](self._served_session(params), params)
        if method == "hello":
            return self._hello(params)
        if method == "open":
            return self._open(params)
        if method == "close":
            self._served.pop(params["session"], None)
            return self.host.close_session(params["session"])
        if method in ("panel", "command"):
            from dsh_core.panel.in_dsh import handle  # Only DSH's web interface needs it.

            return handle(self.host, method, params)
        raise InputError(f"the Python host has no method named {method}")

    def _served_session(self, params: Json) -> ServedSession:
        served = self._served.get(params["session"])
        if served is None:
            raise InputError(f"the session {params['session']} is not open")
        return served

    def _hello(self, params: Json) -> Json:
        if params.get("protocol") != PROTOCOL:
            raise InputError("the bridge is from another release: run `dsh-plugins link` again")
        self._set_aside.update(params.get("setAside", {}))
        for death in params.get("deaths", ()):
            if culprit := blame(death["stderr"]):
                name, place = culprit
                verb = "hung" if death["late"] else "crashed Python"
                self._set_aside[name] = f"it {verb} in {place}, and is off until DSH restarts"
            else:
                self._interruptions.append(f"the Python host was restarted: {death['reason']}")
        tools = [tool.schema for plugin in self.host.plugins for tool in plugin.spec.tools]
        return {"tools": tools, "setAside": self._set_aside}

    def _open(self, params: Json) -> int:
        """Returns the seq of the first event that we lack. `times` are those of DSH's events.

        `again` says that an earlier child had the session open.
        """
        self._served.pop(params["session"], None)
        session = self._session(params)
        shared = _shared_events(session, params["times"])
        if shared < session.history.next_seq:
            # DSH was killed before it wrote events that we have, or the id has been used again.
            try:
                self.host.rewind(session.id, shared)
                session = self._session(params)
            except StoreError as error:
                session = self._session(params, stored=False)
                session.warn(f"{error}; this session is kept in memory only")
        for text in (*params["warnings"], *(self._interruptions if params["again"] else ())):
            session.warn(text)
        for plugin in self.host.inactive:
            if plugin.broken:
                session.warn(f"set aside: {plugin.reason}", plugin.name)
        self._served[session.id] = ServedSession(session, LogFormat(params["format"]))
        return session.history.next_seq

    def _session(self, params: Json, stored: bool = True) -> Session:
        cwd, parent = params.get("cwd"), params.get("parent")
        return self.host.session(
            params["session"], cwd=cwd, parent=parent, frontend=FRONTEND, stored=stored
        )


def _shared_events(session: Session, times: list[int]) -> int:
    """The seq up to which we have the same events as DSH. `times` are DSH's, by seq."""
    shared = 0
    for event in session.history.events:
        if event.seq >= len(times) or event.time != times[event.seq]:
            break
        shared = event.seq + 1
    return shared
