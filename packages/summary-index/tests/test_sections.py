import pytest

from dsh_summary_index.sections import SECTIONS, parse_sections

ENGLISH = ["Goal", "Key Decisions", "Current State", "Next Steps", "Anchors"]
CHINESE = ["目标与意图", "关键决策", "当前状态", "下一步", "锚点"]
BOTH = ["目标与意图 (Goal)", "Decision log / 关键决策", "STATUS", "Follow-ups", "Exact values"]
STYLES = ["## {}\n", "{n}. {}\n", "**{}**\n", "{}\n", "{}: ", "### {n}. {}：\r\n", "{n}. **{}:** "]


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("titles", [ENGLISH, CHINESE, BOTH])
def test_five_sections(titles, style):
    summary = "".join(f"{style.format(t, n=n)}body {n}\n" for n, t in enumerate(titles, 1))
    assert parse_sections(summary) == {name: f"body {n}" for n, name in enumerate(SECTIONS, 1)}


def test_dsh_headings():
    titles = "Primary Request and Intent|Key Technical Concepts|Files and Code|Errors and Fixes|"
    titles += "Pending Jobs|Current Work|Next Step|Critical Context"
    summary = "\n".join(f"## {title}\n{n}" for n, title in enumerate(titles.split("|")))
    found = {name: text.split() for name, text in parse_sections(summary).items()}
    assert found == {
        "goal": ["0"],
        "decisions": ["1"],
        "state": ["5"],
        "next": ["4", "6"],
        "anchors": ["2", "3", "7"],
    }


def test_claude_code_headings_after_an_analysis():
    summary = (
        "Analysis:\n1. **First request**: x\n\nSummary:\n1. Primary Request and Intent:\n   a\n"
        "2. Key Technical Concepts:\n   b\n3. Files and Code Sections:\n   c\n   Status: edited\n"
        "7. Pending Tasks (from todo list):\n   d\n8. Current Work:\n   e\n"
    )
    assert parse_sections(summary) == {
        "goal": "a",
        "decisions": "b",
        "anchors": "c\n   Status: edited",
        "next": "d",
        "state": "e",
    }


def test_pi_headings_with_subheadings_and_unknown_ones():
    summary = "# Checkpoint\n## Goal\na\n## Next Steps (3-5)\n### Part 3\nb\n## Weather\nc"
    assert parse_sections(summary) == {"goal": "a", "next": "### Part 3\nb"}


def test_free_text_is_the_state():
    assert parse_sections("We read the logs.\nAll fail.") == {
        "state": "We read the logs.\nAll fail."
    }
    assert parse_sections(" \n") == {}


def test_a_heading_in_code_is_code_unless_the_fence_wraps_everything():
    assert list(parse_sections("## Goal\n```sh\n# Status\nls\n```")) == ["goal"]
    assert list(parse_sections("```markdown\n## Goal\na\n## Status\nb\n```")) == ["goal", "state"]
