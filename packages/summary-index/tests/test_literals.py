import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsh_summary_index.literals import MAX_CHARS, Extractor, contains, kind_of
from dsh_summary_index.paths import Spellings, find_root

UUID = "3cef1dd5-0004-4d39-8b7e-80018808dce7"


def find(text):
    return {literal: kind_of(literal) for literal in Extractor().find(text, prose=True)}


@pytest.mark.parametrize(
    ("text", "literal", "kind"),
    [
        ("see src/app/main.py.", "src/app/main.py", "path"),
        ("at cli/root.go:12:5: undefined", "cli/root.go", "path"),
        ("(/etc/nginx/conf.d)", "/etc/nginx/conf.d", "path"),
        ("in ~/.config/app", "~/.config/app", "path"),
        ("open README.md", "README.md", "path"),
        (r"at C:\Users\ann\new\test.py:3", r"C:\Users\ann\new\test.py", "path"),
        (r"run C:\Program Files\My App\app.exe now", r"C:\Program Files\My App\app.exe", "path"),
        (r"on \\server\share\data", r"\\server\share\data", "path"),
        (r"edit src\net\retry.cs", r"src\net\retry.cs", "path"),
        ("见 源码/解析器.py。", "源码/解析器.py", "path"),
        ("请修改src/parser.py文件", "src/parser.py", "path"),
        ("打开：文档/说明.md，然后", "文档/说明.md", "path"),
        ("in données/résumé.txt", "données/résumé.txt", "path"),
        ("in docs/re\u0301sume\u0301.txt", "docs/re\u0301sume\u0301.txt", "path"),
        ("in docs/हिन्दी.md", "docs/हिन्दी.md", "path"),
        ("raise ValueError(x)", "ValueError", "error"),
        ("错误码是ENOENT，请检查", "ENOENT", "error"),
        ("error[E0382]: moved", "E0382", "error"),
        ("got HTTP 503 twice", "HTTP 503", "error"),
        ("FAILED test_a.py::test_b", "test_b", "test"),
        ("FAILED test_a.py::test_b", "test_a.py", "path"),
        ("--- FAIL: TestRetry", "TestRetry", "test"),
        ("parseConfig(path, opts)", "parseConfig", "symbol"),
        ("  12→self.max_retries += 1", "max_retries", "symbol"),
        ("std::unique_ptr<int>", "unique_ptr", "symbol"),
        ("call main() first", "main()", "symbol"),
        ("fixed in 128a5d3.", "128a5d3", "hash"),
        (f"id={UUID}", UUID, "uuid"),
        ("see https://example.com/a?b=1&c=2.", "https://example.com/a?b=1&c=2", "url"),
        ("mail ann@example.com", "ann@example.com", "email"),
        ("on 10.0.0.12:8080", "10.0.0.12:8080", "network"),
        ("on localhost:3000", "localhost:3000", "network"),
        ("on 2001:db8::1", "2001:db8::1", "network"),
        ("listens on port 8080", "port 8080", "port"),
        ("export DATABASE_URL", "DATABASE_URL", "config"),
        ("pass --dry-run", "--dry-run", "option"),
        ("set server.http.timeout", "server.http.timeout", "option"),
        ("needs v1.22.3-rc.1", "v1.22.3-rc.1", "version"),
        ("ticket SHOP-410:", "SHOP-410", "identifier"),
        ("the `staging` branch", "staging", "literal"),
    ],
)
def test_finds(text, literal, kind):
    assert find(text).get(literal) == kind


@pytest.mark.parametrize(
    "text",
    [
        "and/or",
        "3/4",
        "12:30:45",
        "2026/03/04",
        "2026-03-04T10:04:59Z",
        "EVERY ERROR ENDED",
        "e.g. this, i.e. that",
        "defaced 1234567 3.14159",
        "UTF-8 and SHA-256",
        "这是一段没有字面量的中文/英文说明。",
        r"one\ntwo\tthree",
    ],
)
def test_ordinary_text_has_none(text):
    assert find(text) == {}


PARTS = [
    *"aZ1_./\\:-@ \n`源é→\x00\ud83d",
    "://",
    ".py",
    "C:\\",
    "http",
    "Error",
    "::",
    "()",
    "port ",
]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.tuples(st.sampled_from(PARTS), st.sampled_from([1, 1, 1, 2, 130])), max_size=25))
def test_every_literal_is_an_exact_and_short_part_of_the_text(parts):
    text = "".join(part * times for part, times in parts)
    for literal in find(text):
        assert literal in text
        assert 0 < len(literal) <= MAX_CHARS


@pytest.mark.parametrize("unit", ["a/", "a", "aB", "a:", "源/", "a://", "C:\\a ", "`"])
def test_a_huge_run_hides_nothing_after_it(unit):
    assert "last_name" in find(unit * 100_000 + "\n last_name")


def test_contains_needs_word_edges():
    assert contains("调用load_all()", "load_all")
    assert contains("preload_all, load_all", "load_all")
    assert not contains("preload_all load_all2", "load_all")


def test_root_is_the_sessions_folder_or_else_where_the_files_are():
    files = [f"/w/app/src/{n}.py" for n in range(10)] + ["/w/app/a.py"] * 9 + ["/etc/b.conf"]
    assert find_root("/home/x/", files) == "/home/x/"
    assert find_root(r"C:\w", files) == "C:\\w\\"
    assert find_root(None, files) == "/w/app/"
    assert find_root(None, ["src/a.py"]) == ""


def test_a_spelling_never_names_another_file():
    short = Spellings("/w/src/app/", inferred=True)
    assert short["/w/src/app/x.py"] == short["./x.py"] == short["src/app/x.py"] == "x.py"
    assert [short[path] for path in ("app/x.py", "a/x.py")] == ["app/x.py", "a/x.py"]
