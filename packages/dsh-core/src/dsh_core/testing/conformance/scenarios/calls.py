"""Calls that the scripted model makes."""

from dsh_core.model.messages import ToolCall
from dsh_core.testing.conformance.plugins import spy
from dsh_core.testing.streams import call


def read(name: str) -> ToolCall:
    return call("read", file_path=name)


def write(name: str) -> ToolCall:
    return call("write", file_path=name, content="Written.")


def echo(text: str) -> ToolCall:
    """Of the plugin's tool."""
    return call(spy.TOOL, text=text)
