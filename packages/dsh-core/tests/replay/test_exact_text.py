"""The quick ways to ask what a text offers agree with the full list."""

from hypothesis import given, settings
from hypothesis import strategies as st

from dsh_core.frontends.replay.exact_text import offered_by, offers, words_in

PIECES = ["load_rows", "s", ".py", "(", " ", "\n", "12:", "+", "é", "return total + 1"]
TEXT = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(TEXT, TEXT)
def test_offers_agrees_with_offered_by(text, other):
    offered = offered_by(text)
    for wanted in offered | offered_by(other):
        assert offers(text, wanted) == (wanted in offered)
    for wanted in offered:
        assert set(words_in(wanted)) <= set(words_in(text))
