import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsh_reasoning_summary.tag_parser import TagParser


def parse(pieces):
    parser = TagParser()
    for piece in pieces:
        parser.feed(piece)
    return parser


def notes(text):
    whole, by_character = parse([text]), parse(text)
    assert whole.tags == by_character.tags
    return [tag.text for tag in whole.tags]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<summary>a</summary>", ["a"]),
        ('<SUMMARY kind="x">\n a \n</Summary >', ["a"]),
        ("First this. <summary>a</summary> Then that.", ["a"]),
        ("Checking <summary>a</summary>", ["a"]),
        ("先看文件。<summary>读取 源码/解析器.py</summary>", ["读取 源码/解析器.py"]),
        ("**<summary>a</summary>**", ["a"]),
        ("<summary>lost <summary>a</summary></summary>", ["a"]),
        ("</summary><summary>a</summary><summary>b</summary>", ["a", "b"]),
        ("<summary></summary>", [""]),
        ("<summary>x < 3 and List<int></summary>", ["x < 3 and List<int>"]),
        ("<summary>Run `ls`</summary>", ["Run `ls`"]),
        ("<summary>A stray ` here</summary>", ["A stray ` here"]),
        ("<summary>Find `</summary>` next</summary>", ["Find `</summary>` next"]),
        ("<summary>Find `<summary>` next</summary>", ["Find `<summary>` next"]),
        ("<summary>`<summary>x</summary>`.</summary>", ["`<summary>x</summary>`."]),
        ("<summary><summary>a</summary></summary>", ["a"]),
        (
            "<summary>Add <details><summary>x</summary></details></summary>",
            ["Add <details><summary>x</summary></details>"],
        ),
        ("<summary>\n```\n</summary>\n```\n</summary>", ["```\n</summary>\n```"]),
        ("```\ncode\n```\n<summary>a</summary>", ["a"]),
        ("```py\r\ncode\r\n```\r\n<summary>a</summary>", ["a"]),
        ("Use ``` for blocks.\n<summary>a</summary>", ["a"]),
        ("```x``` <summary>a</summary>", ["a"]),
        ("Half a `span\n<summary>a</summary>", ["a"]),
        ("A \\` sign. <summary>a</summary>", ["a"]),
        ('See "a.py"<summary>a</summary>', ["a"]),
        ("It returns List<String>\n<summary>a</summary>", ["a"]),
        ("It returns List<String>.<summary>a</summary>", ["a"]),
        ("The <details> element is gone. <summary>a</summary>", ["a"]),
        ("The <code> element is gone.\n<summary>a</summary>", ["a"]),
        ("<details><summary>x</summary>y</details>\n<summary>a</summary>", ["a"]),
        ("<br>\n<summary>a</summary>", ["a"]),
        ("<div>\n\n<summary>a</summary>", ["a"]),
        ("* Read it. <summary>a</summary>", ["a"]),
        ("See file:///x. <summary>a</summary>", ["a"]),
        ("<summary>a</summary>\n<call>x</call>\n<summary>b</summary>", ["a", "b"]),
    ],
)
def test_finds(text, expected):
    assert notes(text) == expected


@pytest.mark.parametrize(
    "template",
    [
        "<details>TAG</details>",
        "Both: <details open>TAG</details><details>TAG</details>",
        "Here <DETAILS\n class='a'>\n\n<!-- title -->\nTAG",
        "<details>\n<p>Ahead of it.</p>\nTAG\n</details>",
        "/// TAG",
        "/// Does it. TAG",
        "Write /// TAG above it.",
        "''' TAG",
        "/** TAG */",
        "/**\n * TAG\n */",
        "# TAG",
        "<!-- TAG -->",
        "`TAG`",
        "``a ` TAG``",
        "```TAG```",
        "```xml\nTAG\n```",
        "Like this: ```xml\nTAG\n```",
        "````\n```\nTAG\n```\n````",
        "~~~\n```\nTAG\n~~~",
        "1. Do this:\n   ```\n\n   TAG\n   ```",
        "- ```\n  TAG\n  ```",
        "Code:\n\n    TAG",
        "\tTAG",
        "> It said TAG",
        'Write "TAG" there.',
        "写作“TAG”。",
        "\\TAG",
        "Use <code>a TAG</code>.",
        "<pre>\n\nTAG</pre>",
        "<entry>\n<title>t</title>\nTAG\n</entry>",
        "As in <member>TAG</member>.",
    ],
)
def test_content_is_no_summary(template):
    assert notes(template.replace("TAG", "<summary>x</summary>")) == []


@pytest.mark.parametrize(
    "text",
    [
        "<summary-card>x</summary-card>",
        "<summary />x</summary>",
        "<ſummary>x</ſummary>",
        "/// <summary>\n/// Adds.\n/// </summary>",
        "Open with a <summary> tag.\nClose with </summary>.",
    ],
)
def test_lookalikes_are_no_summary(text):
    assert notes(text) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [("<summary>abc", "abc"), ("So.\n<summary>abc</summ", "abc"), ("<summary>a <", "a <")],
)
def test_an_unclosed_tag_keeps_what_came(text, expected):
    assert parse(text).unclosed().text == expected


def test_a_mention_is_not_an_unclosed_tag():
    assert parse("I will add a <summary> element.").unclosed() is None


def test_an_emoji_cut_in_two_is_whole_in_the_note():
    assert parse(["<summary>\ud83d", "\ude00\0</summary>"]).tags[0].text == "😀\0"


PIECES = [
    *("<summary>", "</summary>", "<Summary a='1'>", "<summary ", "<sum", "mary>", "</", "<", ">"),
    *("<details>", "</details>", "<pre>", "`", "```", "~~~", "\n", "\r\n", "    ", " ", "///"),
    *('"', "\\", "word", ".", "字"),
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=30), st.integers(1, 9))
def test_cuts_change_nothing_and_offsets_are_true(pieces, size):
    text = "".join(pieces)
    whole = parse([text])
    cut = parse(text[at : at + size] for at in range(0, len(text), size))
    assert (cut.tags, cut.unclosed(), cut.settled) == (whole.tags, whole.unclosed(), whole.settled)
    for tag in whole.tags:
        marked = text[tag.start : tag.end]
        assert marked.lower().startswith("<summary")
        assert marked[marked.index(">") + 1 : marked.rindex("<")].strip() == tag.text
