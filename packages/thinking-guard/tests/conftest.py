import json
from typing import NamedTuple

import pytest

from dsh_core import ToolSchema
from dsh_core.testing import ScriptedSession, check_any_cut
from dsh_thinking_guard import plugin

PLUGINS = {"thinking-guard": plugin}
STRING = {"type": "string"}
TOOLS = [
    ToolSchema("sh", {"properties": {"cmd": STRING, "wait": {"type": "integer"}}}),
    ToolSchema("save", {"properties": {"path": STRING, "body": STRING}}),
    ToolSchema("ping"),
]


class Result(NamedTuple):
    reasoning: str
    text: str
    calls: list

    @classmethod
    def of(cls, reply):
        calls = [(call.name, json.loads(call.arguments)) for call in reply.tool_calls]
        return cls(reply.reasoning.strip(), reply.text.strip(), calls)


class Guard:
    """Runs replies through a real host that has this plugin alone."""

    plugins = PLUGINS
    result = Result.of

    def options(self, tools=TOOLS, **settings):
        return {"tools": tools, "settings": {"thinking-guard": settings}}

    def session(self, folder=None, **settings):
        session = ScriptedSession(PLUGINS, folder, **self.options(**settings))
        session.user("Go on.")
        return session

    def __call__(self, *blocks, finish=None, **settings):
        """The reasoning, text and calls, which must be the same for any cut."""
        return Result.of(check_any_cut(PLUGINS, *blocks, finish=finish, **self.options(**settings)))

    def dsml(self, name="sh", mark="｜DSML｜", wrapper="tool_calls", **arguments):
        lines = [f'<{mark}invoke name="{name}">']
        for key, value in (arguments or {"cmd": "ls"}).items():
            kind, text = ("true", value) if isinstance(value, str) else ("false", json.dumps(value))
            lines.append(f'<{mark}parameter name="{key}" string="{kind}">{text}</{mark}parameter>')
        lines.append(f"</{mark}invoke>")
        return "\n".join(
            [f"<{mark}{wrapper}>", *lines, f"</{mark}{wrapper}>"] if wrapper else lines
        )


@pytest.fixture(scope="session")
def guard():
    return Guard()
