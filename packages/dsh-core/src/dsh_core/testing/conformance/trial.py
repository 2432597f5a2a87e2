"""One run of a scenario: the client, and what the provider and the plugins saw of it."""

import json
import time
import uuid
from contextlib import ExitStack
from itertools import count
from pathlib import Path

from dsh_core.model.jsonio import Json
from dsh_core.storage.settings_file import SETTINGS_NAME
from dsh_core.testing.conformance.driver import (
    CLIENT_TOOLS,
    Driver,
    EditsHistory,
    Setup,
    Summarizes,
)
from dsh_core.testing.conformance.plugins import PLUGINS
from dsh_core.testing.provider import Received, Scripted, ScriptedProvider

PATIENCE_SECONDS = 10
"""For what happens after the client has its answer, as when plugins run in another process."""


class Trial:
    def __init__(
        self, driver: Driver, provider: ScriptedProvider, home: Path, cwd: Path, stack: ExitStack
    ) -> None:
        self.provider = provider
        self.cwd = cwd
        self._driver = driver
        self._home = home
        self._stack = stack
        self._log = home / f"spy-{uuid.uuid4().hex}.jsonl"

    def begin(
        self,
        *replies: Scripted,
        policy: str = "",
        required: str = "",
        tools: bool = True,
        notes: bool = False,
    ) -> None:
        """Script the model, and open the client. `policy` and `required` are as in `configure`."""
        self.provider.add(*replies)
        self.configure(policy=policy, required=required)
        minutes = count()
        setup = Setup(
            plugins=PLUGINS,
            home=self._home,
            cwd=self.cwd,
            provider=self.provider,
            tools=CLIENT_TOOLS if tools else (),
            note=lambda: f"It is {next(minutes)} past noon." if notes else None,
        )
        self._client = self._stack.enter_context(self._driver(setup))

    def configure(self, *, policy: str = "", required: str = "") -> None:
        """Name what the ordinary and the required policy plugin do. Otherwise they are off."""
        settings = {
            "spy": {"log": str(self._log)},
            "policy": {"enabled": bool(policy), "does": policy},
            "required-policy": {"enabled": bool(required), "does": required},
        }
        (self._home / SETTINGS_NAME).write_text(json.dumps(settings), "utf-8")

    def ask(self, prompt: str = "Go.") -> str:
        return self._client.ask(prompt)

    def ask_or_fail(self, prompt: str = "Go.") -> str:
        """What the person is told, in a reply or by an exception."""
        try:
            return self.ask(prompt)
        except AssertionError:
            raise
        except Exception as error:
            return str(error)

    def summarize(self, summary: str) -> None:
        assert isinstance(self._client, Summarizes), 'add summarize, or lack "summaries"'
        self._client.summarize(summary)

    @property
    def history(self) -> EditsHistory:
        client = self._client
        assert isinstance(client, EditsHistory), 'add drop and reword, or lack "history edits"'
        return client

    def write(self, name: str, text: str) -> None:
        (self.cwd / name).write_text(text, "utf-8")

    def wrote(self, name: str) -> bool:
        return (self.cwd / name).exists()

    @property
    def requests(self) -> list[Received]:
        return self.provider.steps

    def sent(self, step: int = -1) -> str:
        """The system prompt and the messages of one request, as JSON."""
        request = self.requests[step]
        return json.dumps([request.system, request.body.get("messages") or request.items])

    def results(self, step: int = -1) -> list[str]:
        """The tool results in one request, each as JSON."""
        messages = self.requests[step].history
        return [json.dumps(result["content"]) for entry in messages for result in entry.results]

    def seen(self, hook: str) -> list[Json]:
        """What the spy noted in one of its hooks."""
        text = self._log.read_text("utf-8") if self._log.exists() else ""
        *whole_lines, _ = text.split("\n")
        return [note for note in map(json.loads, whole_lines) if note["hook"] == hook]

    def events(self, kind: str | None = None) -> list[Json]:
        """The events that the spy heard of, once the newest turn has ended."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            events = self.seen("session_event")
            turns = [event["type"] for event in events if event["type"].startswith("turn/")]
            if turns[-1:] == ["turn/end"]:
                return [event for event in events if kind in (None, event["type"])]
            assert time.monotonic() < deadline, "plugins never heard that the turn had ended"
            time.sleep(0.01)
