import asyncio
import io
import socket
import subprocess
import sys

import pytest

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


def test_every_route_needs_this_launchs_token_and_origin(run):
    web = pytest.importorskip("aiohttp.web")
    from aiohttp.test_utils import TestClient, TestServer

    from dsh_core.panel.web import add_panel

    app = web.Application()
    path = add_panel(app, run.host, "/panel")
    signed = {"Authorization": f"Bearer {path.partition('=')[2]}"}
    earlier = add_panel(web.Application(), run.host).partition("=")[2]
    attempts = [
        ({}, 401),
        ({"Authorization": f"Bearer {earlier}"}, 401),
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
