"""Checks the README's examples, the service files, and every page's links and commands."""

import configparser
import json
import plistlib
import re

import click
import pytest
import yaml

from dsh_core import Host
from dsh_core.cli.main import cli
from dsh_core.testing import call
from dsh_thinking_guard import plugin as thinking_guard

from .pages import ROOT, as_plugin, blocks

every_page = pytest.mark.parametrize(
    "page",
    [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("[pe]*/*/README.md")],
    ids=lambda page: page.relative_to(ROOT).as_posix(),
)


def links(page):
    return re.findall(r"\]\((?!https?:)([^)\s]+)", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_readmes_before_and_after(scripted):
    before, after = blocks("README.md", "text")
    reply = scripted({"thinking-guard": thinking_guard}, tools=["read"]).step(before).reply
    (restored,) = reply.tool_calls
    arguments = json.dumps(json.loads(restored.arguments))
    assert f"{reply.text.strip()}\n→ {restored.name} {arguments}\n" == after


def test_the_readmes_plugin_has_five_lines_and_denies_a_push(scripted):
    (source,) = blocks("README.md")
    assert len([line for line in source.splitlines() if line]) == 5
    session = scripted(as_plugin(source))
    session.step(call("bash", command="git push"), call("bash", command="git status"))
    (allowed,) = session.run.calls
    assert "git status" in allowed.arguments


def test_both_readmes_have_the_same_code_and_links():
    pages = ("README.md", "README.zh.md")
    english, chinese = ([re.sub("#.*", "", code) for code in blocks(p, r"\w+")] for p in pages)
    assert english == chinese
    english, chinese = (links(ROOT / page) for page in pages)
    assert english[1:] == chinese[1:]  # The first leads to the other language.


def test_the_gateways_settings_are_valid(dsh_home):
    (example,) = blocks("docs/gateway.md", "yaml")
    resolved = Host(settings=yaml.safe_load(example)).resolve().checked()
    assert list(resolved.values["core"].upstreams) == ["deepseek", "anthropic"]


def test_the_service_files_parse_and_start_the_gateway():
    unit = configparser.ConfigParser(interpolation=None)
    unit.read_string(*blocks("docs/gateway.md", "ini"))
    assert unit["Service"]["ExecStart"].endswith("/dsh-plugins serve")
    (plist,) = blocks("docs/gateway.md", "xml")
    assert "/dsh-plugins serve " in plistlib.loads(plist.encode())["ProgramArguments"][-1]


@every_page
def test_links_lead_somewhere(page):
    for link in links(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


@every_page
def test_commands_and_their_options_exist(page):
    context = click.Context(cli)
    pattern = r"(?:^ *|`|bin/|&& )dsh-plugins ([a-z][^`#&\n]*)"
    for line in re.findall(pattern, page.read_text("utf-8"), re.MULTILINE):
        words = line.partition(" -- ")[0].split()
        command = cli
        while isinstance(command, click.Group) and words:
            command = command.get_command(context, words.pop(0))
        assert command is not None, line
        known = {name for parameter in command.params for name in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= known, line
