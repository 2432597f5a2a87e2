"""Add this release's store to tests/stores/, where every later release must open it."""

import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from dsh_core import Conversation, Message, Reasoning, __version__
from dsh_core.testing import ScriptedSession, call

SETTINGS = {
    "reasoning-summary": {"models": [{"provider": "*", "model": "*"}], "warmup": False},
    "longtask-guard": {"externalizeAtChars": 0, "keepRecentMessages": 2, "cooldownMessages": 0},
}


def play(folder: Path) -> Path:
    run = ScriptedSession(None, folder, tools=["read"])
    for namespace, values in SETTINGS.items():
        run.host.settings.save("global", namespace, values)
    run.host.settings.save("provider:test", "thinking-guard", {"passReasoning": False})
    run.host.settings.save("session:test", "thinking-guard", {"letmeRewrite": True})
    run.user("Why does 导出 fail? \ud83d\0")
    for number in range(8):
        thought = Reasoning(f"Open log {number}.", {"signature": f"sig-{number}"})
        note = f"<summary>Reading logs/run_{number}.log.</summary>"
        # Nothing ahead of a signature is shrunk, so only the first reply has one.
        run.step(*[thought][: number == 0], note, call("read", path=f"logs/run_{number}.log"))
        rows = "".join(f"row {number}.{row} was loaded\n" for row in range(80))
        run.results(f"ERROR SHOP-{7000 + number} in load_rows\n{rows}" + "a quiet line\n" * 60)
        if number == 3:
            run.compact("## Current Work\n- Reading logs.", keep=2)
            fork = run.host.fork(run.session.snapshot(), "fork")
            Conversation(fork).add(Message.of("user", "Only in the fork."))
    run.conversation.end_step()
    run.host.close()
    return run.host.store.path


target = Path(__file__).parents[1] / "tests" / "stores" / f"{__version__}.sqlite3"
if target.exists():
    sys.exit(f"{target} exists, and a released store never changes")
with tempfile.TemporaryDirectory() as folder, closing(sqlite3.connect(play(Path(folder)))) as store:
    store.execute("VACUUM INTO ?", [str(target)])
