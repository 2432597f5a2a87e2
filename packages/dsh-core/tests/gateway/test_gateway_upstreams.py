"""Several providers behind one `serve`."""

import json
import re
import subprocess
import sys
from contextlib import contextmanager
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest

from dsh_core import Host, PluginSpec
from dsh_core.frontends.gateway.app import Gateway, Options
from dsh_core.frontends.gateway.server import in_background
from dsh_core.testing.provider import ScriptedProvider


def post(url, **body):
    """The status and the text of the response."""
    headers = {"authorization": "Bearer key", "content-type": "application/json"}
    try:
        response = urlopen(Request(url, json.dumps(body).encode(), headers))
    except HTTPError as error:
        response = error
    with response:
        return response.status, response.read().decode()


def ask(base_url):
    messages = [{"role": "user", "content": "Who are you?"}]
    _, text = post(f"{base_url}/chat/completions?api-version=a+b", model="m", messages=messages)
    return json.loads(text)["choices"][0]["message"]["content"]


@contextmanager
def serving(*arguments):
    command = [sys.executable, "-m", "dsh_core", "serve", "--port", "0", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+", process.stdout.readline())[0]
        finally:
            process.terminate()


@pytest.fixture
def providers(dsh_home):
    with ScriptedProvider(["A."]) as first, ScriptedProvider(["B."]) as second:
        yield first, second


def test_each_name_leads_to_its_own_provider(providers, plugin):
    first, second = providers
    routes = []
    spy = plugin(agent_pre_step=lambda step: routes.append(step.route.provider))
    options = Options(named_upstreams={"one": first.url, "Two": f"{second.url}/v1"})
    with Host({"spy": spy}) as host, in_background(Gateway(host, options)) as url:
        assert [ask(f"{url}/one/v1"), ask(f"{url}/two/v1")] == ["A.", "B."]
        status, text = post(f"{url}/v1/chat/completions")
    assert status == 404 and "/one, /two" in text
    assert routes == ["one", "Two"]
    assert first.requests[0].path == second.requests[0].path
    assert first.requests[0].path.startswith("/v1/chat/completions")


def test_a_name_does_not_let_a_request_past_a_required_plugin(providers, plugin):
    options = Options(named_upstreams={"files": providers[0].url})
    with (
        Host({"policy": plugin(PluginSpec(required=True))}) as host,
        in_background(Gateway(host, options)) as url,
    ):
        status, text = post(f"{url}/files/v1/completions", prompt="Hello")
    assert status == 400 and "required plugin" in text


def test_the_command_takes_names_beside_one_upstream_without(providers):
    first, second = providers
    with serving("--upstream", first.url, "--upstream", f"two={second.url}") as url:
        assert [ask(f"{url}/v1"), ask(f"{url}/two/v1")] == ["A.", "B."]


def test_the_command_takes_them_from_the_settings(providers, dsh_home):
    first, second = providers
    with Host() as host:
        host.home.mkdir(parents=True, exist_ok=True)
        text = f"core:\n  upstreams:\n    myLocal: {first.url}\n    my_other: {second.url}\n"
        (host.home / "settings.yaml").write_text(text)
    with serving() as url:
        assert [ask(f"{url}/myLocal/v1"), ask(f"{url}/my_other/v1")] == ["A.", "B."]


@pytest.mark.parametrize(
    ("upstreams", "cause"),
    [
        ([], "name a provider"),
        (["http://127.0.0.1:1", "http://127.0.0.1:2"], "NAME=URL"),
        (["a=http://127.0.0.1:1", "A=http://127.0.0.1:2"], "two upstreams are named A"),
        (["v1=http://127.0.0.1:1"], "path is taken"),
        (["a b=http://127.0.0.1:1"], "letters, digits"),
        (["a="], "http://"),
    ],
)
def test_bad_upstreams_name_their_cause(command, upstreams, cause):
    done = command("serve", *(f"--upstream={upstream}" for upstream in upstreams))
    assert done.code == 1
    assert cause in done.err
