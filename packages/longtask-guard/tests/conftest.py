import re

import pytest

from dsh_core import Message
from dsh_core.testing import call
from dsh_longtask_guard import plugin

EAGER = {
    "externalizeAtChars": 0,
    "keepRecentMessages": 2,
    "cooldownMessages": 0,
    "trimResults": False,
}
FOLDERS = {"archiveDir": ".dsh-task/archive", "reasoningDir": ".dsh-task/reasoning"}


class Task:
    """A scripted session in which the model reads logs."""

    def __init__(self, run):
        self.run = run
        self.logs = []
        self.requests = []
        run.user("Find the fault.")

    def read(self, count=1, size=2000, *, before=(), text=None):
        for _ in range(count):
            n = len(self.logs)
            lines = "".join(f"log {n} line {i}\n" for i in range(size // 10))
            self.logs.append(text or lines[:size])
            self.requests.append(self.run.step(*before, call("read", n=n), cut=None).request)
            self.run.results(self.logs[-1])

    def use(self, tool, result, /, **arguments):
        """One step with one call. Returns the result as the model is first sent it."""
        self.requests.append(self.run.step(call(tool, **arguments), cut=None).request)
        self.run.results(result)
        return self.sent()[-1].text

    def answer(self, *blocks):
        """End the turn, and begin the next."""
        self.requests.append(self.run.step(*blocks, cut=None).request)
        self.run.user("Go on.")

    def model(self, **facts):
        entry = {"provider": "*", "model": "*", **facts}
        self.run.host.settings.save("global", "core", {"models": [entry]})

    def sent(self):
        self.requests.append(self.run.request())
        return self.requests[-1].messages

    def stubs(self):
        return [m.text for m in self.sent() if m.text.startswith("[ctx-externalized]")]

    def ids(self):
        return [re.search(r"id=(\w+)\)$", stub)[1] for stub in self.stubs()]

    def breaks(self):
        sent = [request.messages for request in self.requests]
        return [n for n in range(1, len(sent)) if sent[n][: len(sent[n - 1])] != sent[n - 1]]

    def change(self, **settings):
        self.run.host.settings.save("global", "longtask-guard", settings)

    def files(self, folder):
        return sorted((self.run.cwd / ".dsh-task" / folder).glob("[!.]*.*"))

    def finding(self, index=0):
        return self.run.session.review()[index][1]


@pytest.fixture
def task(scripted):
    """`task(key=value)` has the default settings, but for those given and files to look at.

    An empty reply is rescued at once.
    """

    def begin(others=None, **settings):
        begun = Task(scripted({"longtask-guard": plugin, **(others or {})}, tools=["read"]))
        begun.change(**FOLDERS | {"retryEmpty": False} | settings)
        return begun

    return begin


@pytest.fixture
def eager(task):
    """As `task`, but all except the last step's messages are moved out at once."""
    return lambda others=None, **settings: task(others, **EAGER | settings)


@pytest.fixture
def agent(scripted):
    """`agent(request, key=value)` is a session with the default settings, asked `request`."""

    def begin(request="Fix the build.", system=None, tools=("read", "bash"), **settings):
        run = scripted(
            {"longtask-guard": plugin}, settings={"longtask-guard": settings}, tools=tools
        )
        if system:
            run.run.add(Message.of("system", system))
        run.user(request)
        return run

    return begin
