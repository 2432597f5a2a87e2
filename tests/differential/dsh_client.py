"""A session of stock DSH, which prunes, compacts and retries by itself."""

import json

from .client import Client
from .plans import QUIRKS
from .task import OPENING, SIDE_FILE, TaskFailedError, file_name


class DshClient(Client):
    events = ("subagent", "restart")
    # DSH ends the turn with an error for a finish reason that it does not know.
    quirks = tuple(quirk for quirk in QUIRKS if quirk != "cut_short")

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.prompt = OPENING

    def advance(self):
        task = self.task
        folder = self.world.dsh.cwd
        # The sessions share a folder, so each finds its own ledger there during its turn.
        (folder / SIDE_FILE).write_text(task.read(SIDE_FILE))
        for part in range(1, task.parts + 1):
            (folder / file_name(part)).write_text(task.contents(part))
        # A compaction within the turn may take the user's words.
        task.must_see = []
        turn = self.world.dsh.run(self.prompt, session=task.name)
        if turn.finish != "completed":
            raise TaskFailedError(f"the turn ended with {turn.data('turn/end')}")
        for call in turn.data("tool/call"):
            if call["name"] == "read":
                task.read(**json.loads(call["arguments"]))
        self.prompt = task.answer(turn.text)
