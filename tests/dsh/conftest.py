"""Starting DSH is slow, so the tests of a module share one where they can, with a session each."""

import json
import os
import time
from collections import defaultdict, deque
from contextlib import contextmanager
from pathlib import Path

import pytest

from dsh_core.formats.dsh_log_upgrade import upgrade_event
from dsh_core.storage.store import Store
from dsh_core.testing.dsh import MODEL, StockDsh
from dsh_core.testing.provider import ScriptedProvider

HERE = Path(__file__).parent
OTHER_DSH = os.environ.get("TEST_DSH_COMMAND")
"""Starts the `headless` and `web` profiles in place of the SDK's own DSH."""
WINDOW = 100_000
COMPACTS_EARLY = [
    {
        "id": "llm-deepseek",
        "config": {"maxTokens": 4000, "models": [{"id": MODEL, "contextWindow": WINDOW}]},
    },
    {"id": "compaction-basic", "config": {"thresholdRatio": 0.24, "retainTokens": 4500}},
    {"id": "agent-default-model", "config": {"provider": "deepseek-official", "model": MODEL}},
]
"""After 24,000 tokens, in keys that every release knows."""


def is_older(event):
    """Whether it is a result, or a plugin's message, in the shape that older releases log."""
    if event["type"] == "tool/result":
        return event["data"]["message"]["role"] == "user"
    return event["type"] == "user/message" and event["data"]["source"]["kind"] == "plugin"


class Rig(StockDsh):
    """DSH with the puppet plugin, and a model that has a script for each session."""

    def __init__(
        self, root, model, scripts, plugins=None, patches=(), only=(), compacts=False, **options
    ):
        patches = [*patches, *(COMPACTS_EARLY if compacts else ())]
        plugins = {"puppet": (HERE / "puppet.py").read_text("utf-8")} | (plugins or {})
        user = {"insert": [{"id": "user", "name": str(HERE / "user.mjs")}]}
        super().__init__(
            root, model, plugins=plugins, only=only, patches=[user, *patches], **options
        )
        self.scripts = scripts

    def play(self, session, *replies, prompt="Go."):
        self.scripts[session].extend(replies)
        turn = self.run(prompt, session)
        turn.events[:] = [event for event in turn.events if event["type"] != "assistant/chunk"]
        for event in turn.events:
            if is_older(event):
                upgrade_event(event)
        return turn

    def command(self, profile, *arguments):
        command = super().command(profile, *arguments)
        return [OTHER_DSH, *command[command.index("--profile") :]] if OTHER_DSH else command

    @property
    def signs(self):
        """Older releases speak Chat Completions to DeepSeek, which has no signatures."""
        return self.model.requests[-1].path.endswith("/messages")

    def resume_headless(self, session):
        """From now on `headless` goes on with this session."""
        row = {"id": "resume-headless", "name": str(HERE / "resume_headless.mjs")}
        self.patches.append({"insert": [{**row, "config": {"session": session}}]})

    def assert_headless_resumes(self, session=None):
        """Like `assert_loadable`, for a session that another profile than `sdk` began."""
        session = session or self.model.steps[-1].session
        self.resume_headless(session)
        self.patches.append({"id": "dsh-plugins", "disabled": True})
        self.scripts[session] = deque(["The last cat."])
        assert self.headless("Still there?").stdout.strip() == "The last cat."

    def forget(self, session):
        """The next run begins it anew."""
        self._sessions.remove(session)

    def requests(self, session):
        return [request for request in self.model.steps if request.session == session]

    def sent(self, session, step=-1):
        return json.dumps(self.requests(session)[step].body["messages"])

    def offered(self, session):
        tools = [tool.get("function", tool) for tool in self.requests(session)[-1].body["tools"]]
        return {tool["name"]: tool for tool in tools}

    def activities(self, session, kind):
        store = Store(self.home)
        try:
            return [a for a in store.sessions.activities(session) if a.kind == kind]
        finally:
            store.close()

    def saved(self, session, kind):
        """The activities of a kind, once the end of the session's newest turn is stored."""

        def ended():
            events = [activity.text for activity in self.activities(session, "event")]
            return [event for event in events if event.startswith("turn/")][-1:] == ["turn/end"]

        self.until(ended)
        return self.activities(session, kind)

    def pid(self, name="pid"):
        return int(
            self.until(lambda: (self.home / name).exists() and (self.home / name).read_text())
        )

    @staticmethod
    def until(condition):
        deadline = time.monotonic() + 60
        while not (result := condition()):
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.02)
        return result


@pytest.fixture
def needs_web():
    if not hasattr(pytest.importorskip("deepseek_harness").DeepSeekHarness, "resume_session"):
        pytest.skip("the older PyPI builds cannot create a session in their own web profile")


@pytest.fixture(scope="session")
def rig(tmp_path_factory):
    """`with rig(...) as dsh`. Sessions without a script of their own use the one named `*`."""
    pytest.importorskip("deepseek_harness")

    @contextmanager
    def begin(**options):
        scripts = defaultdict(deque)

        def reply(request):
            script = scripts.get(request.session) or scripts["*"] or deque(["Unscripted."])
            answer = script.popleft()
            return answer(request) if callable(answer) else answer

        with (
            pytest.MonkeyPatch.context() as patch,
            ScriptedProvider(reply, summaries=["What happened so far."]) as model,
        ):
            for name in [name for name in os.environ if name.startswith("DSH_")]:
                patch.delenv(name)
            with Rig(tmp_path_factory.mktemp("dsh"), model, scripts, **options) as dsh:
                yield dsh

    return begin
