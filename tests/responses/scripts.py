"""What the tests' scripts share."""

import json
from types import SimpleNamespace

import pytest

from dsh_core import PluginSpec, Reasoning, hookimpl
from dsh_core.testing import call

SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
READ = {"type": "function", "name": "read", "parameters": SCHEMA, "strict": False}
PATCH = {"type": "custom", "name": "apply_patch", "format": {"type": "text"}}
THOUGHT = Reasoning("**Plan**\n\nRead it first.")
SEARCH = call("sumidx_search", query="port")

streamed = pytest.mark.parametrize("stream", [True], ids=["streamed"])
whole = pytest.mark.parametrize("stream", [False], ids=["whole"])


def as_text(name, **arguments):
    return f"<tool_call>\n{json.dumps({'name': name, 'arguments': arguments})}\n</tool_call>"


def refusals(rig):
    return [request.rejected for request in rig.provider.requests if request.rejected]


def plugin(required=False, **hooks):
    hooks["plugin_spec"] = lambda: PluginSpec(required=required, quick_stages=True)
    return {"p": SimpleNamespace(**{name: hookimpl(hook) for name, hook in hooks.items()})}
