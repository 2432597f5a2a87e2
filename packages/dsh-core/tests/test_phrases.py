"""Reports that are stored as data, and worded when they are shown."""

from pathlib import Path

import pytest

from dsh_core import Phrase, Words

MOVED = Words("moved {count:,} from {place}", "从 {place} 移出 {count:,} 条")
PLACE = Words("the log", "日志")


def report_once(scripted, plugin, phrase, **options):
    hook = plugin(agent_pre_step=lambda ctx: ctx.report("note", phrase))
    session = scripted({"p": hook}, **options)
    session.user("Go.")
    session.step("Done.")
    return session


def test_a_stored_line_follows_its_readers_language(scripted, plugin):
    session = report_once(scripted, plugin, MOVED.fill(count=1200, place=PLACE.fill()))
    session.restart()
    (line,) = [found for found in session.host.activities("test") if found.kind == "note"]
    assert line.text == line.say("en") == "moved 1,200 from the log"
    assert line.say("zh") == "从 日志 移出 1,200 条"


def test_a_line_of_plain_text_shows_in_any_language(scripted, plugin):
    session = report_once(scripted, plugin, "a {plain} line")
    (line,) = [found for found in session.activities if found.kind == "note"]
    assert line.say("zh") == "a {plain} line"


@pytest.mark.parametrize("value", ["{count}", Path("a"), None, True, float("inf")])
def test_any_value_is_shown_as_it_prints(scripted, plugin, value):
    session = report_once(scripted, plugin, MOVED.fill(count=1, place=value))
    assert session.reported("note") == [f"moved 1 from {value}"]


def test_a_wrong_field_in_either_language_is_the_plugins_fault(scripted, plugin):
    session = report_once(scripted, plugin, Words("{n}", "{count}").fill(n=1), strict=False)
    assert session.reported("note") == []
    assert "KeyError" in session.reported("fault")[0]


def test_joined_phrases_take_each_languages_separator():
    joined = Phrase.join([PLACE.fill(), "{x}"], ", ", "、")
    assert (joined.say("en"), joined.say("zh")) == ("the log, {x}", "日志、{x}")
