"""Add the store of this release's gateway, with four open conversations, to tests/stores/."""

import json
import sqlite3
import sys
import tempfile
from contextlib import closing
from itertools import product
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

from dsh_core import Host, __version__
from dsh_core.frontends.gateway.app import Gateway, Options
from dsh_core.frontends.gateway.server import in_background
from dsh_core.testing import call
from dsh_core.testing.provider import ScriptedProvider

TOOLS = {
    "/v1/chat/completions": {"type": "function", "function": {"name": "read", "parameters": {}}},
    "/v1/messages": {"name": "read", "input_schema": {"type": "object"}},
}


def with_result(reply: Any, text: str) -> list[Any]:
    if "choices" in reply:
        message = reply["choices"][0]["message"]
        call_id = message["tool_calls"][0]["id"]
        return [message, {"role": "tool", "tool_call_id": call_id, "content": text}]
    result = {"type": "tool_result", "tool_use_id": reply["content"][0]["id"], "content": text}
    return [
        {"role": "assistant", "content": reply["content"]},
        {"role": "user", "content": [result]},
    ]


def converse(url: str, provider: ScriptedProvider, path: str, compacts: bool) -> dict[str, Any]:
    headers = {"authorization": "Bearer unused"} | ({"x-session-id": "task"} if compacts else {})
    messages = [{"role": "user", "content": "Read the logs."}]
    body = {"model": "m", "messages": messages, "tools": [TOOLS[path]]}
    for number in range(4):
        if number == 3:
            if compacts:
                messages[:5] = [{"role": "user", "content": "Summary: two logs were read."}]
            provider.add(call("sumidx_search", query="hidden words"))
        provider.add(call("read", n=number))
        with urlopen(Request(url + path, json.dumps(body).encode(), headers)) as response:
            session = response.headers["x-dsh-plugins-session"]
            messages += with_result(json.load(response), f"ERROR SHOP-700{number} in load_rows")
    sent = provider.requests[-1].body["messages"]
    return {"path": path, "headers": headers, "body": body, "session": session, "sent": sent}


target = Path(__file__).parents[1] / "tests" / "stores" / "gateway" / f"{__version__}.sqlite3"
if target.exists():
    sys.exit(f"{target} exists, and a released store never changes")
with tempfile.TemporaryDirectory() as home, ScriptedProvider(call_ids="random") as provider:
    with Host(home=Path(home)) as host, in_background(Gateway(host, Options(provider.url))) as url:
        conversations = [converse(url, provider, *case) for case in product(TOOLS, (False, True))]
    with closing(sqlite3.connect(host.store.path)) as store:
        store.execute("VACUUM INTO ?", [str(target)])
recorded = {"upstream": provider.url, "conversations": conversations}
target.with_suffix(".json").write_text(json.dumps(recorded) + "\n")
