import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsh_core import Markdown


def place_after(text, **options):
    markdown = Markdown(**options)
    markdown.add(text)
    return markdown.place()


@pytest.mark.parametrize(
    ("text", "field"),
    [
        ("```py\n", "fenced"),
        ("Like so: ```xml\n", "fenced"),
        ("- ~~~\n\n", "fenced"),
        ("````\n```\n", "fenced"),
        ("```\n    ```\n", "fenced"),
        ("```markdown\n```sh\nmake\n```\n", "fenced"),
        ("Use `a ", "span"),
        ("Use ``a ` ", "span"),
        ('It said "one\ntwo ', "in_quotation"),
        ("它说「", "in_quotation"),
        ("Use 'a ", "in_quotation"),
        ("cat > x <<'END'\n\nA.\n", "in_file"),
        ("cat <<-EOF | sh\nEOF2\n", "in_file"),
        ("<<<<<<< SEARCH\na\n=======\n\n", "in_file"),
        ("*** Begin Patch\n\n", "in_file"),
        ('X = """\n\n', "in_file"),
        ("<pre>\n\n", "in_element"),
        ("See <!-- one\n", "in_element"),
        ('<div class="a">\n', "in_element"),
    ],
)
def test_what_quotes(text, field):
    place = place_after(text)
    assert getattr(place, field)
    assert place.quoted


@pytest.mark.parametrize(
    "text",
    [
        "```py\r\nx\r\n```\r\n",
        "```markdown\n```sh\nmake\n```\n```\n",
        "```x``` ",
        "A lone ` here\n",
        "A \\` sign ",
        "Use `\\` ",
        "It's the users' 5\" disk ",
        'He said "go.\n\n',
        'A `"` sign ',
        "cat <<EOF\nx\nEOF\n",
        "Shift by 1 << BITS or 1<<BITS.\n",
        "<<<<<<< SEARCH\n>>>>>>> REPLACE\n",
        "@@ -1 +1 @@\n-a\n+b\n\n",
        "> a\n\n",
        "<div>\n\n",
        "<div>a</div>\n",
        '<rect x="1" />\n',
        "The <code> element and List<String>\n",
        "- a list item ",
    ],
)
def test_what_does_not(text):
    assert not place_after(text).quoted


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("Words ", "prose"),
        ("- a\n", "prose"),
        ("---\n", "prose"),
        ("## A", "heading"),
        ("12. a", "list"),
        ("- a\n\n  b", "list"),
        ("| a", "table"),
        ("a | b", "table"),
        ("- > a", "quote"),
        ("> a\nb", "quote"),
        ("\t", "indented"),
        ("// a", "comment"),
        ("+a", "diff"),
        ("@@ -1 +1 @@\n a", "diff"),
    ],
)
def test_kinds_of_line(text, kind):
    assert place_after(text).line_kind == kind


def test_an_element_may_be_ignored():
    assert place_after("<note>").quoted
    assert not place_after("<note>", ignore=["note"]).quoted


def test_the_text_before_a_place():
    place = place_after("x" * 1000 + '\nSay "')
    assert (len(place.before), place.line, place.after_opening_mark) == (600, 'Say "', True)


PIECES = [
    *("`", "```", "~~~", "\n", "\n\n", "    ", " ", "> ", "- ", " | ", '"', "'", '"""', "\\", "“"),
    *("<pre>", "</pre>", "<a b", "/>", "<!--", "-->", " <<EOF", "EOF", "py", "x" * 100, "字 " * 60),
]


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join), st.integers(1, 40))
def test_neither_cuts_nor_questions_change_the_answer(text, size):
    markdown = Markdown()
    for at in range(0, len(text), size):
        markdown.add(text[at : at + size])
        assert markdown.place() == place_after(text[: at + size])
