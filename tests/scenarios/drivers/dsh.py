"""Stock DSH. It is slow to start, so one process takes a session for each scenario."""

from contextlib import contextmanager
from itertools import count
from types import SimpleNamespace

from dsh_core.testing.conformance import run_scenario
from dsh_core.testing.conformance.plugins import PLUGINS
from dsh_core.testing.dsh import SMALL_WINDOW, StockDsh
from dsh_core.testing.provider import Answer, ScriptedProvider

NO_RETRIES = {"id": "llm-retry", "disabled": True}


class DshDriver(StockDsh):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.numbers = count()

    def check(self, scenario):
        try:
            run_scenario(scenario, self.conversation, self.home, self.cwd, self.model)
        finally:
            if scenario.name.startswith("the_way_back"):  # What the route refused is remembered.
                self.stop()

    @contextmanager
    def conversation(self, setup):
        def ask(prompt):
            turn = self.run(prompt, session)
            if turn.finish == "error":
                raise RuntimeError(str(turn.data("turn/end")))
            return turn.text

        def summarize(summary):
            """DSH compacts by itself, at the first step after its window has filled."""
            self.model.summaries.append(summary)
            for _ in range(2):
                self.model.replies.appendleft(Answer(["word " * 9000], cut=None))
                ask("Say a lot.")

        session = f"scenario-{next(self.numbers)}"
        yield SimpleNamespace(ask=ask, summarize=summarize)


@contextmanager
def dsh_with_the_suites_plugins(root, prelude=""):
    """`prelude` is code for DSH's Python process to run before it loads a plugin."""
    sources = {
        name: f"{prelude}\nfrom {module.__name__} import *" for name, module in PLUGINS.items()
    }
    patches = [*SMALL_WINDOW, NO_RETRIES]
    with (
        ScriptedProvider(call_ids="random") as provider,
        DshDriver(root, provider, plugins=sources, only=(), patches=patches) as dsh,
    ):
        yield dsh
