"""Each store in gateway/ was left by a release's gateway, in the middle of four conversations.

The JSON beside it has each client's next request, and the messages that last went upstream.
"""

import json
import shutil
from pathlib import Path
from urllib.request import Request, urlopen

import pytest

from dsh_core import Host
from dsh_core.frontends.gateway.app import Gateway, Options
from dsh_core.frontends.gateway.server import in_background
from dsh_core.frontends.gateway.upstream import Upstream
from dsh_core.testing import call
from dsh_core.testing.provider import ScriptedProvider

STORES = sorted(Path(__file__).parent.glob("gateway/*.sqlite3"))


@pytest.mark.parametrize("number", range(4))
@pytest.mark.parametrize("store", STORES, ids=lambda path: path.stem)
def test_a_conversation_goes_on_after_the_upgrade(store, number, dsh_home, monkeypatch):
    recorded = json.loads(store.with_suffix(".json").read_text())
    conversation = recorded["conversations"][number]
    dsh_home.mkdir(parents=True)
    shutil.copy(store, dsh_home / "store.sqlite3")
    provider = ScriptedProvider([call("sumidx_search", query="SHOP-7000"), "Done."])
    send = Upstream.send

    def redirected(self, method, target, *rest):
        """Those links depend on the provider's address, and that port may be anyone's now."""
        return send(self, method, target.replace(recorded["upstream"], provider.url), *rest)

    monkeypatch.setattr(Upstream, "send", redirected)
    with (
        provider,
        Host() as host,
        in_background(Gateway(host, Options(recorded["upstream"]))) as url,
    ):
        body = json.dumps(conversation["body"]).encode()
        with urlopen(
            Request(url + conversation["path"], body, conversation["headers"])
        ) as response:
            assert response.headers["x-dsh-plugins-session"] == conversation["session"]
    earlier = conversation["sent"]
    assert "hidden words" in json.dumps(earlier)
    assert provider.requests[0].body["messages"][: len(earlier)] == earlier
    found = json.dumps(provider.requests[1].body["messages"][-1])
    was_compacted = "x-session-id" in conversation["headers"]
    assert ("SHOP-7000 in load_rows" in found) == was_compacted
