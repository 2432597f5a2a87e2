"""Who may use the gateway, and the command that runs it."""

import gzip
import json
import signal
import sys
from importlib.metadata import entry_points

import pytest
from click.testing import CliRunner

from dsh_core.cli.main import cli
from dsh_core.testing.provider import Answer
from dsh_core.testing.stored import stored_bytes

TOKEN = "a-token-of-some-length"
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


@pytest.fixture
def protocol():
    return "openai"


@pytest.fixture
def alone(dsh_home, monkeypatch):
    monkeypatch.setenv(
        "DSH_PLUGINS_DISABLE", ",".join(entry_points(group="dsh_core.plugins").names)
    )


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/v1/models", {"Host": "rebound.example"}, 403),
        ("/v1/models", {"Origin": "https://page.example"}, 403),
        ("/v1/models", {"Origin": "null"}, 403),
        ("/v1/../admin", {}, 400),
        ("/v1/%2e%2e/admin", {}, 400),
        ("/v1/models", {"Content-Length": str(65 * 2**20)}, 413),
        ("/dsh-plugins/", {}, 401),
        ("/dsh-plugins/no/such/page?token=t", {}, 401),
    ],
)
def test_refused_requests_never_reach_the_upstream(rig, path, headers, status):
    reply = rig.start().send(None, path, headers, "GET")
    assert reply.status == status and json.loads(reply.raw)["error"]
    assert not rig.provider.requests


def test_the_body_limit_also_holds_after_decompression(rig):
    reply = rig.start().send(
        gzip.compress(bytes(65 * 2**20), 1), None, {"Content-Encoding": "gzip"}
    )
    assert reply.status == 413 and b"64 MB" in reply.raw


def test_a_path_cannot_name_another_host(rig):
    rig.start().provider.add(Answer(raw=[b"ours"]))
    assert rig.send(None, f"/@127.0.0.1:{rig.port}/health", method="GET").raw == b"ours"


def test_a_token_is_required_and_not_forwarded(rig):
    rig.start(token=TOKEN)
    assert rig.client().say("Go.").status == 401
    assert rig.client(headers={"x-dsh-plugins-token": "wrong é"}).say("Go.").status == 401
    headers = {"x-dsh-plugins-token": TOKEN, "Host": "Gateway.example:80"}
    assert rig.client(headers=headers | {"Origin": "http://page.example"}).say("Go.").status == 403
    assert rig.client(headers=headers).say("Go.", "Yes.").text == "Yes."
    assert TOKEN not in str(rig.provider.requests[0].headers)


def test_health_and_the_panel_are_served(rig, notebook):
    health = json.loads(rig.start(notebook).send(None, "/health", method="GET").raw)
    assert (health["status"], health["plugins"]) == ("ok", ["notebook"])
    assert rig.send(None, rig.panel_path, method="GET").status == 200


def test_routes_name_the_upstreams_host_or_the_given_provider(rig, plugin):
    routes = []
    plugins = {"p": plugin(agent_pre_step=lambda step: routes.append(str(step.route)))}
    rig.start(plugins).client().say("One.", "Yes.")
    rig.start(plugins, provider="local").client().say("Two.", "Yes.")
    assert routes == [f"{rig.provider.url.removeprefix('http://')}/m", "local/m"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--upstream", "localhost:8000"], "http://"),
        (["--upstream", "http://ann:sk-secret@127.0.0.1/v1"], "no key"),
        (["--upstream", "http://127.0.0.1", "--host", "0.0.0.0"], "needs a token"),
    ],
)
def test_bad_options_name_their_cause(command, alone, arguments, cause):
    done = command("serve", *arguments)
    assert done.code == 1 and cause in done.err and "sk-secret" not in done.err


@posix
def test_the_command_outlives_a_hung_stage_keeps_no_key_and_stops_cleanly(rig, alone, install):
    source = """
import time
from dsh_core import TextDelta, hookimpl

class Hangs:
    order, held = 1, 0
    def feed(self, chunk):
        if not isinstance(chunk, TextDelta):
            return None
        print("noise")
        if self.held:
            time.sleep(1000)
        self.held = len(chunk.text)
        return []

@hookimpl
def llm_stream(request):
    return [Hangs()] if request.tools else None
"""
    install("hangs", source)
    client = rig.spawn().client(key="sk-secret")
    assert client.say("Go.", "The whole answer.").text == "The whole answer."
    rig.provider.add(Answer(raw=[b"[]"]))
    rig.send(None, "/v1/models?key=sk-secret", method="GET")
    assert b" 400 " in rig.send_bytes(b"GET / HTTP/1.1\r\nAuthorization: sk-secret\x00\r\n\r\n")

    rig.provider.add(Answer(["Still under way."], delay=0.1))
    body = {"stream": True, "messages": [{"role": "user", "content": "Last."}]}
    connection = rig.open(body)
    response = connection.getresponse()
    rig.process.send_signal(signal.SIGTERM)
    assert response.read().endswith(b"data: [DONE]\n\n")
    connection.close()
    log = rig.process.communicate(timeout=60)[1]
    assert rig.process.returncode == 0 and b"hangs fault" in log and b"Traceback" not in log
    kept = stored_bytes(rig.home)
    assert b"The whole answer." in kept and b"sk-secret" not in kept + log


@posix
def test_a_reply_that_the_client_got_survives_kill_9(rig, alone, install):
    source = """
import secrets
from dsh_core import Inject, hookimpl

@hookimpl
def agent_pre_step():
    return [Inject(secrets.token_hex())]
"""
    install("unrepeatable", source)
    client = rig.spawn().client()
    client.say("Go.", "Yes.")
    rig.spawn()
    client.say("More.", "Yes.")
    assert len(rig.sent(0)) == 2 and rig.sent(1)[:2] == rig.sent(0)


def test_a_missing_aiohttp_is_named(monkeypatch, dsh_home):
    monkeypatch.setitem(sys.modules, "aiohttp", None)
    result = CliRunner().invoke(cli, ["serve", "--upstream", "http://127.0.0.1"])
    assert result.exit_code == 1 and '"gateway" extra' in result.output


@pytest.mark.parametrize("protocol", ["openai"])
def test_a_browsers_cookies_stay_on_this_machine(rig):
    private = {"cookie": "other-app=1", "referer": "http://127.0.0.1:3000/"}
    rig.start().send(None, "/", private | {"Sec-Fetch-Dest": "document"}, method="GET")
    rig.send(None, "/v1/models", private, method="GET")
    browser, client = (request.headers for request in rig.provider.requests)
    assert not private.keys() & browser.keys() and private.items() <= client.items()
