"""Answers the JavaScript plugin's calls."""

import logging
from collections.abc import Collection
from functools import cached_property
from typing import Any

from dsh_core.api.words import Words
from dsh_core.engine import Host
from dsh_core.frontends.bridge import PROTOCOL
from dsh_core.frontends.bridge.blame import blame
from dsh_core.frontends.bridge.log_formats import LogFormat
from dsh_core.frontends.bridge.opening import open_session
from dsh_core.frontends.bridge.outages import CORE
from dsh_core.frontends.bridge.served_session import METHODS, ServedSession
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json, dump_json
from dsh_core.model.phrase import Phrase

log = logging.getLogger("dsh_core")
_HUNG = Words("hung in {place}", "在 {place} 卡住")
_CRASHED = Words("crashed Python in {place}", "在 {place} 使 Python 崩溃")
_REQUIRED = Words("the required plugin {name} {did}", "必需插件 {name} {did}")
_OFF = Words("it {did}, and is off until DSH restarts", "它{did}，DSH 重启前不再运行")
_SET_ASIDE = Words("set aside: {reason}", "已停用：{reason}")


class Server:
    def __init__(self) -> None:
        self._set_aside: dict[str, str] = {}
        self._blamed: dict[str, Phrase] = {}
        """Why a plugin is set aside, if this child is the one that found out."""
        self._culprit: Phrase | None = None
        """Which required plugin ended the last child, if one did."""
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
        if method == "outages":
            return self._served_session(params).outages(params["outages"], self._culprit)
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
            return
        name, place = culprit
        did = (_HUNG if death["late"] else _CRASHED).fill(place=place)
        if name in required:
            self._culprit = _REQUIRED.fill(name=name, did=did)
        else:
            self._blamed[name] = _OFF.fill(did=did)
            self._set_aside[name] = self._blamed[name].say("en")

    def _open(self, params: Json) -> int:
        """Returns the seq of the first event that we lack."""
        self._served.pop(params["session"], None)
        session = open_session(self.host, params)
        served = ServedSession(self.host, session, LogFormat(params["format"]))
        chinese = params.get("chinese", {})
        served.warnings += [(CORE, Phrase(en, chinese.get(en, ""))) for en in params["warnings"]]
        served.warnings += [
            (plugin.name, _SET_ASIDE.fill(reason=self._blamed.get(plugin.name, plugin.reason)))
            for plugin in self.host.inactive
            if plugin.broken
        ]
        self._served[session.id] = served
        return session.history.next_seq
