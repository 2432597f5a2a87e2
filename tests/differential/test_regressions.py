"""Plans that once failed, each cut down to what it takes."""

from .plans import Plan


def test_a_clock_in_the_prompt_with_guessable_ids_is_stored_once(compare):
    """Nothing ties one request to the next, before a compaction or after it."""
    plan = Plan("kimi", parts=30, habits=("clock",), events={20: "compact"})
    found, _ = compare("gateway-openai", plan)
    assert found == {}
