"""A conversation that the person branches in DSH's web interface."""

import json
from urllib.parse import urlencode, urljoin
from urllib.request import ProxyHandler, build_opener

import pytest

from dsh_core import Host
from dsh_core.storage.overrides import scope_of
from dsh_core.testing import call

pytest.importorskip("dsh_thinking_guard")
AS_TEXT = '<tool_call>{"name": "puppet_echo", "arguments": {"text": "ran"}}</tool_call>'


def test_a_branch_keeps_its_sessions_rules_and_past_and_then_has_its_own(rig, needs_web):
    with rig(only=["thinking-guard"]) as dsh, Host({}, home=dsh.home) as host:

        def visit(path, **query):
            url = urljoin(address, f"{path}?{urlencode(query)}")
            with build_opener(ProxyHandler({})).open(url) as page:
                return json.load(page)

        def prompt(session, *replies):
            dsh.scripts[session].clear()
            dsh.scripts[session].extend(replies)
            return visit("/prompt", session=session, text="Go.")[-1]["content"][-1]["text"]

        def switch(session, enabled):
            values = {"enabled": enabled}
            host.store.overrides.write(scope_of(session=session), "thinking-guard", values)

        def repairs(session):
            return sum(activity.kind == "repair" for activity in host.activities(session))

        with dsh.web() as address:
            assert prompt("main", AS_TEXT, "First.") == "First."
            (first_end,) = [a for a in dsh.saved("main", "event") if a.text == "turn/end"]
            assert prompt("main", AS_TEXT, call("puppet_echo", text="x"), "Second.") == "Second."
            dsh.saved("main", "event")
            switch("main", False)

            branch = visit("/branch", session="main")
            early = visit("/branch", session="main", seq=first_end.data["at"])
            assert (repairs(branch), repairs(early)) == (2, 1)
            switch("main", True)
            assert prompt(branch, AS_TEXT, "Ran.") == AS_TEXT
            assert prompt(early, AS_TEXT, "Ran.") == AS_TEXT
            assert "Second." not in dsh.sent(early)
            assert prompt(visit("/branch", session=branch), AS_TEXT, "Ran.") == AS_TEXT
            assert prompt("main", AS_TEXT, "Ran.") == "Ran."
        dsh.assert_headless_resumes(branch)
