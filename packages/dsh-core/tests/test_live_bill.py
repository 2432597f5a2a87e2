import subprocess
import sys

import pytest
from pydantic import BaseModel

from dsh_core import Host, Message, PluginSpec, Route, TokenUsage, Tool, ToolCall, replace
from dsh_core.api.bill import Spend
from dsh_core.engine import Run

ROUTE = Route("p", "m")
TASK = Message.of("user", "t" * 3500)


class Nothing(BaseModel):
    pass


@pytest.fixture
def host(dsh_home, plugin):
    def shorten(request):
        messages = [m.with_text("") if m.text.startswith("bulk") else m for m in request.messages]
        return replace(request, messages=messages)

    tools = [
        Tool("toy_read", "Reads.", Nothing, lambda *_: ""),
        Tool("toy_bill", "Bills.", Nothing, lambda ctx, _: ctx.bill.verdict("en")),
    ]
    with Host({"toy": plugin(PluginSpec(tools=tools), llm_request=shorten)}, strict=True) as host:
        yield host


def step(run, reply=None, usage=None):
    run.step(ROUTE)
    run.add(reply or Message.of("assistant", ""), usage=usage)


def bill_of(run):
    return run.session.bills()["p/m"]


def test_a_hidden_round_and_what_it_read_are_the_plugins_cost(host):
    run = Run(host)
    run.add(TASK)
    step(run, Message((ToolCall("c", "toy_read", ""),), role="assistant"))
    run.add(Message.of("tool", "r" * 700, tool_call_id="c"))
    step(run)
    run.add(Message.of("user", ""))
    step(run)
    bill = bill_of(run)
    assert bill.extra_requests == 1
    assert bill.without_plugins.tokens == TokenUsage(input=1000, cache_read=1000)
    assert bill.with_plugins.tokens == TokenUsage(input=1200, cache_read=1000 + 1200)


def test_live_usage_belongs_to_the_side_with_plugins(host):
    run = Run(host)
    run.add(Message.of("user", "bulk".ljust(3500)))
    step(run, usage=TokenUsage(input=50, output=9))
    bill = bill_of(run)
    assert bill.with_plugins.tokens == TokenUsage(input=50, output=9)
    assert bill.without_plugins.tokens == TokenUsage(input=1050, output=9)
    assert ": 50 with them, and ~1,050" in run.call_tool("toy_bill", {}).text


def test_a_try_without_a_reply_is_free_and_warms_no_cache(host):
    run = Run(host)
    run.add(TASK)
    run.session.rewrite(run.step(ROUTE).request)
    run.add(Message.of("assistant", ""))
    assert bill_of(run).with_plugins.tokens == TokenUsage(input=1000)


def test_a_failed_request_is_free_whether_or_not_another_follows(host):
    run = Run(host)
    run.add(TASK)
    step(run)
    answered = bill_of(run)
    run.add(TASK)
    run.step(ROUTE).break_off()
    assert bill_of(run) == answered
    run.end("error")
    run.add(TASK)
    step(run)
    assert bill_of(run).steps == 2
    assert bill_of(run).with_plugins.tokens == TokenUsage(input=3000, cache_read=1000)


def test_the_bill_goes_on_after_a_restart_and_in_a_fork(host):
    run = Run(host, host.session("s"))
    run.add(TASK)
    step(run)
    host.close_session("s")
    run = Run(host, host.session("s"))
    run.add(TASK)
    step(run)
    run.session.save()
    assert bill_of(run).with_plugins.tokens == TokenUsage(input=2000, cache_read=1000)
    assert bill_of(Run(host, host.fork(run.session.snapshot()))) == bill_of(run)


def test_requests_that_had_to_be_left_alone_are_the_reason(host):
    run = Run(host)
    run.sync([TASK])
    run.step(Route("anthropic", "claude-opus-5-5"), thinks=True, leaves_signed_alone=True)
    run.add(Message.of("assistant", ""))
    assert "as the client made them" in run.call_tool("toy_bill", {}).text


def test_the_prices_load_only_when_a_bill_is_asked_for(dsh_home):
    code = """
import sys
from dsh_core import Host, Message, Route
from dsh_core.engine import Run
run = Run(Host({}))
run.add(Message.of("user", "Go."))
run.step(Route("p", "m"))
run.add(Message.of("assistant", ""))
print("genai_prices" in sys.modules, len(run.session.bills()), "genai_prices" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout == "False 1 True\n"


def test_usage_that_cannot_be_true_is_estimated_instead(host):
    run = Run(host)
    run.add(TASK)
    step(run, usage=TokenUsage(input=1, output=1))
    assert bill_of(run).with_plugins.tokens == TokenUsage(input=1000)


def test_a_tiny_amount_is_not_shown_as_nothing():
    assert Spend().format(0.000031, money=True) == "$0.000031"
