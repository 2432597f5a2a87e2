"""Plans that once failed, each cut down to what it takes."""

import pytest

from .plans import Plan


def test_a_clock_in_the_prompt_with_guessable_ids_is_stored_once(compare):
    """Nothing ties one request to the next, before a compaction or after it."""
    plan = Plan("kimi", parts=30, habits=("clock",), events={20: "compact"})
    found, _ = compare("gateway-openai", plan)
    assert found == {}


@pytest.mark.parametrize("stream", [False, True])
def test_a_call_is_valid_without_the_hidden_one_that_had_the_signature(compare, stream):
    quirks = {1: "search_and_read"}
    plan = Plan("gemini", stream=stream, parts=3, quirks=quirks, events={2: "lose_store"})
    found, _ = compare("gateway-openai", plan)
    assert found == {}
