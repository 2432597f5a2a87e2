"""`link` and `unlink` keep the user's patch file as it was."""

import json
import sys

import pytest
import yaml
from click.testing import CliRunner

from dsh_core.cli.main import cli

MINE = "- id: mine\n  config: {size: 3}\n"
FILES = {
    "empty list": "[]\n",
    "DSH's template": "# Your patches.\n[]\n",
    "block": MINE,
    "comments": f"# Top.\n\n# About mine.\n{MINE}# End.\n",
    "indented": "  - id: mine\n    disabled: true\n",
    "markers": f"---\n{MINE}...\n",
    "no last newline": "- id: mine\n  config: |\n    text",
    "flow": "[{id: mine, disabled: true}, {id: other}]  # Two.\n",
    "flow on lines": "[ # Open.\n  {id: mine},  # Mine.\n]\n",
    "json": json.dumps([{"id": "mine", "config": {"名": "😀"}}], indent=2, ensure_ascii=False),
    "BOM and CRLF": "\ufeff# 说明\r\n" + MINE.replace("\n", "\r\n"),
    "tags": "- id: mine\n  disabled: !!js \"!ctx.get('x')\"\n  config:\n    a: !!js f()\n",
    "anchors": "- id: a\n  config: &shared {x: 1}\n- id: b\n  config: *shared\n",
    "own insert": "- insert:\n    - id: mine\n      name: ./mine.mjs\n",
}


@pytest.fixture
def patch(dsh_home):
    dsh_home.parent.mkdir()
    return dsh_home.parent / "cordis.patch.yml"


def run(*arguments, code=0):
    result = CliRunner().invoke(cli, arguments, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def read(path):
    return yaml.load(path.read_bytes(), yaml.BaseLoader)


def ours(home):
    return {"insert": [{"id": "dsh-plugins", "name": str(home / "bridge" / "index.mjs")}]}


@pytest.mark.parametrize("text", FILES.values(), ids=FILES)
def test_link_adds_one_row_and_unlink_restores_every_byte(patch, dsh_home, text):
    patch.write_bytes(text.encode())
    before = read(patch)
    run("link")
    linked = patch.read_bytes()
    assert read(patch) == [ours(dsh_home), *before]
    assert linked.count(b"\r\n") in (0, linked.count(b"\n"))
    run("link")
    assert patch.read_bytes() == linked
    run("unlink")
    assert patch.read_bytes() == text.encode()
    assert "Nothing was linked" in run("unlink")


def test_a_home_that_dsh_never_used(dsh_home):
    run("link")
    assert json.loads((dsh_home / "bridge" / "link.json").read_text())["python"] == sys.executable
    (dsh_home / "settings.yaml").write_text("{}")
    run("unlink")
    assert [path.name for path in dsh_home.parent.rglob("*")] == ["dsh-plugins", "settings.yaml"]


def test_a_file_of_comments_stays_a_list(patch):
    patch.write_text("# Nothing yet.")
    run("link")
    run("unlink")
    assert patch.read_text() == "# Nothing yet.\n[]\n"


@pytest.mark.parametrize(
    ("text", "left"),
    [
        (
            f"{MINE}- insert:\n    - id: dsh-plugins\n      name: >-\n       /old\n# Kept.\n{MINE}",
            f"{MINE}# Kept.\n{MINE}",
        ),
        (
            "- insert:\n    - {id: a, name: a}\n    - id: dsh-plugins\n      name: /old\n",
            "- insert:\n    - {id: a, name: a}\n",
        ),
        ("[{id: a}, {insert: [{id: dsh-plugins, name: /old}]}]", "[{id: a}]"),
        (
            "- insert: [{id: dsh-plugins, name: /old, config: {hookSeconds: 3}}, {id: a}]\n",
            "- insert: [{id: a}]\n",
        ),
    ],
)
def test_a_row_that_dsh_or_the_user_rewrote_is_updated_and_removed(patch, dsh_home, text, left):
    patch.write_text(text)
    expected = json.dumps(read(patch)).replace(
        '"/old"', json.dumps(ours(dsh_home)["insert"][0]["name"])
    )
    run("link")
    assert read(patch) == json.loads(expected)
    run("unlink")
    assert patch.read_text() == left


def test_a_link_for_all_profiles_replaces_those_for_one(patch, dsh_home):
    web, sdk = (patch.parent / "profiles" / name / patch.name for name in ("web", "sdk"))
    web.parent.mkdir(parents=True)
    web.write_text(MINE)
    run("link", "--profile", "web")
    run("link", "--profile", "sdk")
    assert (read(web)[0], read(sdk), patch.exists()) == (ours(dsh_home), [ours(dsh_home)], False)
    run("link")
    assert "unlink" in run("link", "--profile", "web")
    assert (web.read_text(), sdk.exists(), read(patch)) == (MINE, False, [ours(dsh_home)])


@pytest.mark.parametrize("name", ["../x", "..", "", "a\\b", "node_modules"])
def test_a_profile_name_chooses_no_path(patch, name):
    assert "cannot be the name of a DSH profile" in run("link", "--profile", name, code=1)
    assert not list(patch.parent.iterdir())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"- id: [\n", "line 2: not valid YAML"),
        (b"id: mine\n", "expects a list"),
        (b"- just text\n", "expects a list"),
        (MINE.encode("utf-16"), "save as UTF-8"),
        (b"[" * 2000, "nested too deeply"),
        (b"&a [*a]", "nested too deeply"),
    ],
)
def test_a_file_that_dsh_would_refuse_is_named_and_left_alone(patch, content, cause):
    patch.write_bytes(content)
    output = run("link", code=1)
    assert str(patch) in output
    assert cause in output
    assert (list(patch.parent.iterdir()), patch.read_bytes()) == ([patch], content)


def test_an_odd_home_stays_one_value(patch, monkeypatch):
    home = patch.parent / "我的 #plugins, {x} 'y' 😀"
    monkeypatch.setenv("DSH_PLUGINS_HOME", str(home))
    run("link")
    assert read(patch) == [ours(home)]


@pytest.mark.skipif(sys.platform == "win32", reason="it needs symbolic links and modes")
def test_a_symbolic_link_and_its_mode_stay(patch, tmp_path):
    real = tmp_path / "dotfile.yml"
    real.write_text(MINE)
    real.chmod(0o640)
    patch.symlink_to(real)
    run("link")
    assert (patch.is_symlink(), len(read(real)), real.stat().st_mode & 0o777) == (True, 2, 0o640)


def test_link_replaces_an_older_copy(dsh_home):
    run("link")
    module, stale = dsh_home / "bridge" / "index.mjs", dsh_home / "bridge" / "old.mjs"
    current = module.read_bytes()
    module.write_text("old")
    stale.write_text("old")
    run("link")
    assert (module.read_bytes(), stale.exists()) == (current, False)
