import asyncio
import io
import os
import shutil
import socket
import subprocess
import sys
from socket import AF_INET, AF_INET6

import pytest

from dsh_core.panel import access
from dsh_core.panel.access import KEY_NAME, Tokens, is_own_connection
from dsh_core.panel.origin import refusal

SETTINGS = "/panel/api/settings"
ROUTES = [
    ("GET", "/panel"),
    ("GET", "/panel/"),
    ("GET", "/panel/no/such/page"),
    ("GET", "/panel/api/sessions"),
    ("PUT", SETTINGS),
    ("GET", "/dsh-toy/state"),
    ("PUT", "/dsh-toy/rules"),
]
CHANGE = {"toy": {"shout": True}}


@pytest.mark.parametrize(
    ("host", "origin", "allowed"),
    [
        ("127.0.0.1:80", None, True),
        ("LocalHost", "http://localhost", True),
        ("[::1]:9", "http://[::1]:9", True),
        ("", None, False),
        ("evil.example:80", "http://evil.example:80", False),
        ("localhost.evil.example", None, False),
        ("evil.example@localhost", None, False),
        ("localhost:80", "http://localhost:81", False),
        ("localhost:80", "null", False),
        ("localhost:80", "", False),
    ],
)
def test_host_and_origin(host, origin, allowed):
    headers = {"Host": host} | ({} if origin is None else {"Origin": origin})
    assert (refusal(headers) is None) == allowed


def test_every_route_needs_the_token_and_origin(run):
    web = pytest.importorskip("aiohttp.web")
    from aiohttp.test_utils import TestClient, TestServer

    from dsh_core.panel.web import add_panel

    app = web.Application()
    path = add_panel(app, run.host, "/panel")
    signed = {"Authorization": f"Bearer {path.partition('=')[2]}"}
    foreign = Tokens(run.home.with_name("another")).current
    attempts = [
        ({}, 401),
        ({"Authorization": f"Bearer {foreign}"}, 401),
        ({"Authorization": "Bearer 令牌"}, 401),
        (signed | {"Origin": "http://evil.example"}, 403),
        (signed | {"Host": "evil.example"}, 403),
    ]

    async def visit():
        async with TestClient(TestServer(app)) as client:
            for method, route in ROUTES:
                for headers, status in attempts:
                    response = await client.request(method, route, headers=headers, json=CHANGE)
                    assert response.status == status, (route, headers)
            huge = io.BytesIO(b" " * (1 << 20) + b"{}")
            assert (await client.put(SETTINGS, headers=signed, data=huge)).status == 413
            assert not run.host.store.exists
            assert (await client.put(SETTINGS, headers=signed, json=CHANGE)).status == 200
            state = await (await client.get("/dsh-toy/state?sessionId=a", headers=signed)).json()
            assert state["rules"]["shout"]
            page = await client.get(path)
            assert (page.status, page.content_type) == (200, "text/html")
            assert page.headers["Referrer-Policy"] == "no-referrer"
            assert page.headers["X-Frame-Options"] == "DENY"

    asyncio.run(visit())


def test_an_earlier_launchs_token_works_only_for_this_user_and_can_be_revoked(run, monkeypatch):
    web = pytest.importorskip("aiohttp.web")
    from aiohttp.test_utils import TestClient, TestServer

    from dsh_core.panel.web import add_panel

    async def statuses(earlier):
        app = web.Application()
        paths = (earlier, add_panel(app, run.host))
        async with TestClient(TestServer(app)) as client:
            return [(await client.get(path)).status for path in paths]

    bookmark = add_panel(web.Application(), run.host)
    assert (run.home / KEY_NAME).stat().st_mode & 0o077 == 0
    assert asyncio.run(statuses(bookmark)) == [200, 200]
    with monkeypatch.context() as patch:
        patch.setattr(os, "getuid", lambda: os.geteuid() + 1)  # So the client is someone else.
        assert asyncio.run(statuses(bookmark)) == [401, 200]
    (run.home / KEY_NAME).unlink()
    assert asyncio.run(statuses(bookmark)) == [401, 200]


@pytest.mark.parametrize("by_lsof", [False, True])
@pytest.mark.parametrize(("host", "family"), [("127.0.0.1", AF_INET), ("::1", AF_INET6)])
def test_it_is_known_whose_a_connection_is(tmp_path, monkeypatch, by_lsof, host, family):
    if by_lsof and not shutil.which("lsof"):
        pytest.skip("needs lsof")
    if by_lsof:
        monkeypatch.setattr(access, "_LINUX_SOCKETS", tmp_path / "none")
    try:
        server = socket.create_server((host, 0), family=family)
    except OSError:
        pytest.skip(f"this machine has no {host}")
    with server, socket.create_connection(server.getsockname()[:2]) as client:
        ends = client.getsockname()[:2], server.getsockname()[:2]
        assert is_own_connection(*ends)
        monkeypatch.setattr(os, "getuid", lambda: os.geteuid() + 1)
        assert not is_own_connection(*ends)


def test_a_port_in_use_is_explained(command):
    pytest.importorskip("aiohttp")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = command("panel", "--no-open", "--port", port)
    assert done.code == 1
    assert str(port) in done.err


def test_inside_dsh_it_needs_no_aiohttp():
    code = "import sys; sys.modules['aiohttp'] = None; import dsh_core.panel.in_dsh"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
