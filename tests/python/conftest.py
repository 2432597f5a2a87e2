import pytest

from dsh_core import Host
from dsh_core.testing.provider import ScriptedProvider

EVERY_ROUTE = [{"provider": "*", "model": "*"}]


@pytest.fixture
def provider():
    with ScriptedProvider() as provider:
        yield provider
    assert [request.rejected for request in provider.requests if request.rejected] == []


@pytest.fixture
def open_host(dsh_home):
    """Opens hosts with every installed plugin, on one home."""
    hosts = []

    def open_host(*, summaries=False, shrinks=False, plugins=None):
        settings = {}
        if summaries:
            settings["reasoning-summary"] = {"models": EVERY_ROUTE, "warmup": summaries == "warm"}
        if shrinks:
            eager = {"externalizeAtChars": 0, "keepRecentMessages": 2, "cooldownMessages": 0}
            settings["longtask-guard"] = eager
        hosts.append(Host(plugins, settings=settings, strict=True))
        return hosts[-1]

    yield open_host
    for host in hosts:
        host.close()


@pytest.fixture(scope="session")
def leaked():
    """A call to `read`, written as text."""
    template = '<tool_call>\n{"name": "read", "arguments": {"path": "%s"}}\n</tool_call>'
    return lambda path: template % path


@pytest.fixture(scope="session")
def contents():
    """What `read` returns: a long file with one fact in the middle."""

    def contents(path):
        rows = [f"line {n} of {path} is fine" for n in range(200)]
        rows[100] = f"ERROR cannot open /srv/cache/batch_{path}.json"
        return "\n".join(rows)

    return contents
