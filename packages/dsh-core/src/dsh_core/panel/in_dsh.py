"""The panel inside DSH: what `web.mjs` asks over the bridge, once DSH has checked the sign-in."""

from functools import lru_cache
from typing import get_args

import msgspec

from dsh_core.api.words import Language
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json
from dsh_core.model.requests import Route
from dsh_core.panel.api import Api
from dsh_core.panel.assets import script
from dsh_core.panel.calls import Answer, Call, rule_paths
from dsh_core.panel.command import refusal, run_command
from dsh_core.panel.settings import Scope
from dsh_core.runtime.host import Host

_api = lru_cache(maxsize=1)(Api)  # A bridge has one host.


def handle(host: Host, method: str, params: Json) -> Json:
    """`method` is `command`, or `panel`: a request, or without a `path`, the paths to serve."""
    route = msgspec.convert(params.get("route"), Route | None)  # What the composer has chosen.
    if method == "command":
        scope = Scope(params["session"], route=route)
        try:
            return {"kind": "success", "text": run_command(host, scope, params["text"])}
        except InputError as error:
            return {"kind": "error", "text": refusal(host, scope, error)}
    if "path" not in params:
        return {"paths": rule_paths(host)}
    if (language := params["query"].get("language")) in get_args(Language):
        host.settings.page_language = language
    if params["path"] == "/panel.js":
        answer = Answer(200, script("embedded.js").encode(), "text/javascript")
    else:
        routes = msgspec.convert(params.get("routes"), list[Route] | None)
        call = Call(
            params["method"], params["path"], params["query"], params["body"], routes, route
        )
        answer = _api(host).answer(call)
    return {"status": answer.status, "headers": answer.headers, "body": answer.body.decode()}
