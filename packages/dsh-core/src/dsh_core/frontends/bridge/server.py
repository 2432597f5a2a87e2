"""Answers the JavaScript plugin's calls."""

import logging
from collections.abc import Collection
from functools import cached_property
from typing import Any

from dsh_core.engine import Host
from dsh_core.frontends.bridge import PROTOCOL
from dsh_core.frontends.bridge.blame import blame
from dsh_core.frontends.bridge.log_formats import LogFormat
from dsh_core.frontends.bridge.opening import open_session
from dsh_core.frontends.bridge.served_session import METHODS, ServedSession
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json, dump_json

log = logging.getLogger("dsh_core")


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
        method = call["method"]
        address = {"id": call["id"]}
        try:
            return dump_json(address | {"result": self._call(method, call.get("params") or {})})
        except InputError as error:
            return dump_json(address | {"error": str(error)})
        except (Exception, SystemExit) as error:
            log.exception("%s failed", method)
            return dump_json(address | {"error": f"{method} failed: {error!r}"})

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
        """`required` names the plugins that are known to be so. They are never set aside."""
        if params.get("protocol") != PROTOCOL:
            raise InputError("the bridge is from another release: run `dsh-plugins link` again")
        known = params.get("required", ())
        self._set_aside.update(params.get("setAside", {}))
        for death in params.get("deaths", ()):
            self._note_death(death, known)
        plugins = self.host.plugins
        required = [plugin.name for plugin in plugins if plugin.spec.required]
        for other in self.host.inactive:
            if other.broken and (other.required or other.name in known):
                required.append(other.name)
        tools = [tool.schema for plugin in plugins for tool in plugin.spec.tools]
        return {"tools": tools, "setAside": self._set_aside, "required": required}

    def _note_death(self, death: Json, required: Collection[str]) -> None:
        culprit = blame(death["stderr"])
        if culprit is None:
            self._interruptions.append(f"the Python host was restarted: {death['reason']}")
            return
        name, place = culprit
        verb = "hung" if death["late"] else "crashed Python"
        if name in required:
            self._interruptions.append(f"the required plugin {name} {verb} in {place}")
        else:
            self._set_aside[name] = f"it {verb} in {place}, and is off until DSH restarts"

    def _open(self, params: Json) -> int:
        """Returns the seq of the first event that we lack.

        `again` says that an earlier child had the session open.
        """
        self._served.pop(params["session"], None)
        session = open_session(self.host, params)
        for text in (*params["warnings"], *(self._interruptions if params["again"] else ())):
            session.warn(text)
        for plugin in self.host.inactive:
            if plugin.broken:
                session.warn(f"set aside: {plugin.reason}", plugin.name)
        self._served[session.id] = ServedSession(self.host, session, LogFormat(params["format"]))
        return session.history.next_seq
