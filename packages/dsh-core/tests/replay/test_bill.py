"""The bill of recordings whose cost can be worked out by hand."""

import json

import pytest

from dsh_core import Inject, TokenUsage, replace
from dsh_core.frontends.replay.costs import bill_lines

# In characters, at the 3.5 a token that hold without usage.
TASK = "t" * 350
RESULT = "r" * 3500
# A token of plain input costs a dollar.
PRICES = {"inputPrice": 1e6, "outputPrice": 5e6, "cacheReadPrice": 1e5, "cacheSeconds": 300}
WRITES = {"cacheWritePrice": 1.25e6}


def chat(steps, result=RESULT, pause=1):
    """No tool is declared, and a call has no text, so only the task and the results weigh."""
    messages = [{"role": "user", "content": TASK, "time": 0}]
    for number in range(steps):
        messages.append({"role": "assistant", "content": ""})
        messages.append({"role": "tool", "content": result, "time": (number + 1) * pause})
    return messages[:-1]


@pytest.fixture
def bill(write, play):
    def of(messages, plugins=None, prices=PRICES, **more):
        document = {"messages": messages, "provider": "p", "model": "m", **more}
        models = [{"model": "m", **prices}] if prices else []
        path = write(json.dumps(document).encode(), "chat.json")
        return play(path, plugins, settings={"core": {"models": models}})[0].bill

    return of


@pytest.fixture
def shortener(plugin):
    """`shortener(count)` empties the first result once a request has `count` messages."""

    def make(count):
        def shorten(request):
            messages = list(request.messages)
            if len(messages) >= count:
                messages[2] = messages[2].with_text("")
            return replace(request, messages=messages)

        return {"shortener": plugin(llm_request=shorten)}

    return make


def test_without_plugins_both_sides_are_the_same(bill):
    made = bill(chat(3))
    assert made.with_plugins.tokens == TokenUsage(input=2100, cache_read=100 + 1100)
    assert made.with_plugins.dollars == pytest.approx(2100 + 120)
    assert made.share == 1
    assert "no difference" in made.verdict("en")


def test_a_pause_longer_than_the_lifetime_empties_the_cache(bill):
    tokens = bill(chat(3, pause=301), prices=PRICES | WRITES).without_plugins.tokens
    assert tokens == TokenUsage(cache_write=100 + 1100 + 2100)


def test_trimming_before_the_first_send_is_a_saving(bill, shortener):
    made = bill(chat(3), shortener(3))
    assert made.with_plugins.dollars == pytest.approx(1100 + 20)
    assert (made.removed_tokens, made.cache_breaks) == (2000, 0)
    assert made.verdict("en") == (
        "The plugins save an estimated 49.5%: ~$1,120.00 with them, and ~$2,220.00 without."
    )


@pytest.mark.parametrize(("writes", "lost"), [({}, 0), (WRITES, 100)])
def test_a_late_break_of_the_cache_is_a_loss_with_its_reason(bill, shortener, writes, lost):
    made = bill(chat(15), shortener(29), PRICES | writes)
    reads = made.without_plugins.tokens.cache_read - made.with_plugins.tokens.cache_read
    assert reads == 13_000 + lost
    assert made.share > 1.4
    assert "more: " in made.verdict("en")
    assert "Cache breaks: 1." in made.verdict("en")


def test_a_message_that_is_only_reported_is_paid_for(bill, plugin):
    teller = plugin(agent_pre_step=lambda: Inject("n" * 700, once=True))
    made = bill(chat(3), {"teller": teller})
    assert made.with_plugins.dollars - made.without_plugins.dollars == pytest.approx(200 + 40)
    assert "Nothing has been shortened" in made.verdict("en")
    assert "600 tokens" in made.verdict("en")


def test_a_compactors_request_is_paid_for(bill):
    cut = {"at": 5, "kept_from": 5, "summary": "s" * 70}
    tokens = bill(chat(3), compactions=[cut]).without_plugins.tokens
    assert tokens == TokenUsage(input=1100 + 20, output=20, cache_read=100 + 1100 + 100)


def with_usage(messages, prompt=5000, **extra):
    """As a provider would report it, at two characters a token."""
    read = 0
    for index, message in enumerate(messages):
        if message["role"] == "assistant":
            total = prompt + sum(len(earlier["content"]) for earlier in messages[:index]) // 2
            message["usage"] = {"read": read, "write": total - read, "output": 7, **extra}
            read = total
    return messages


def test_recorded_usage_is_taken_as_it_is_and_sizes_the_rest(bill, shortener):
    made = bill(with_usage(chat(3)), shortener(3), PRICES | WRITES)
    assert made.without_plugins.tokens == TokenUsage(0, 21, 5175 + 6925, 8675)
    assert made.with_plugins.tokens == TokenUsage(0, 21, 2 * 5175, 6925)
    assert (made.without_plugins.estimated, made.with_plugins.estimated) == (False, True)
    assert made.omitted_tokens == 3 * 5000
    assert "12,100  ~10,350" in "\n".join(bill_lines(made, "en"))


def test_the_first_usage_sizes_the_system_prompt_of_every_request(bill):
    messages = chat(3)
    assert "no system prompt" in " ".join(bill(messages).caveats("en"))
    messages[1]["usage"] = {"miss": 5100}
    made = bill(messages)
    assert made.without_plugins.tokens.total_input == 3300 + 3 * 5000
    assert "no system prompt" not in " ".join(made.caveats("en"))


def test_the_one_hour_cache_costs_twice_the_input(bill):
    made = bill(with_usage(chat(1), write_1h=5175), prices=PRICES | WRITES)
    assert made.without_plugins.dollars == pytest.approx(2 * 5175 + 5 * 7)


def test_unknown_prices_give_tokens_and_no_money(bill, shortener):
    made = bill(chat(3), shortener(3), prices=None)
    assert made.with_plugins.dollars is None
    assert "~1,300 with them, and ~3,300 without" in made.verdict("en")
    assert "prices are not known" in " ".join(made.caveats("en"))


@pytest.mark.parametrize(
    ("arguments", "count"),
    [
        ({"for": "round_total"}, 1),
        ({"old_string": "    return the sum of all"}, 1),
        ({"new_string": "    return the sum of all"}, 0),
        ({"for": "round_other"}, 0),
    ],
)
def test_copying_from_shortened_text_costs_a_read_back(bill, shortener, arguments, count):
    messages = chat(4)
    messages[2]["content"] = f"1→def round_total\n2→    return the sum of all\n{RESULT}"
    for at in (3, 5):
        function = {"name": "grep", "arguments": json.dumps(arguments)}
        messages[at]["tool_calls"] = [{"id": f"c{at}", "function": function}]
        messages[at + 1]["tool_call_id"] = f"c{at}"
    made = bill(messages, shortener(3))
    assert made.assumed_read_backs == made.extra_requests == count
    assert made.added_tokens == pytest.approx(2000 * count, abs=40)


def test_a_resumed_sessions_unrecorded_past_is_no_system_prompt(bill):
    messages = with_usage(chat(3), prompt=90_000)
    messages[5]["usage"] = {"write": 5000 + (350 + 70) // 2}
    made = bill(messages, compactions=[{"at": 5, "kept_from": 5, "summary": "s" * 70}])
    assert made.omitted_tokens == 4 * 5000
