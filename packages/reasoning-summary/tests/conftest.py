import pytest

from dsh_core.testing import call
from dsh_reasoning_summary import plugin


@pytest.fixture(scope="session")
def plugins():
    return {"reasoning-summary": plugin}


@pytest.fixture
def begin(scripted, plugins):
    """A session with a first user message. Its route, test/model, is selected."""

    def begin(**settings):
        settings = {"models": [{"provider": "test", "model": "model"}]} | settings
        session = scripted(plugins, settings={"reasoning-summary": settings}, tools=["read"])
        session.user("Find the fault.")
        return session

    return begin


@pytest.fixture
def tool_step():
    """Runs a whole tool step. Returns whether the plugin took its summary out."""

    def tool_step(session, note="Reading."):
        reply = session.step(f"<summary>{note}</summary>", call("read")).reply
        session.results("contents")
        return reply.text == ""

    return tool_step
