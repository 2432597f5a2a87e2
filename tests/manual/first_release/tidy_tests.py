import dsh_tidy
from dsh_core.testing import check_any_cut, check_any_fault

PLUGINS = {"tidy": dsh_tidy}


def test_a_word_is_replaced_wherever_the_stream_is_cut():
    assert check_any_cut(PLUGINS, "Pick a colour.").text == "Pick a color."


def test_a_fault_loses_nothing():
    check_any_fault(PLUGINS, "A cold column.")


def test_the_words_are_a_setting(scripted):
    session = scripted(PLUGINS, settings={"tidy": {"words": {"grey": "gray"}}})
    session.user("Describe the sky.")
    assert session.step("It is grey.").shown == "It is gray."
