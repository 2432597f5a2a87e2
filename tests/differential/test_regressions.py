"""Plans that once failed, each cut down to what it takes."""

import pytest

from .plans import Plan


@pytest.mark.xfail(strict=True, reason="each request is stored as a new branch from the summary")
def test_a_clock_in_the_prompt_with_guessable_ids_is_stored_once(compare):
    plan = Plan("kimi", parts=16, habits=("clock",), events={7: "compact"})
    found, _ = compare("gateway-openai", plan)
    assert found == {}
