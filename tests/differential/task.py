"""One conversation's task: to read the parts of a ledger in order."""

import hashlib
import random

OPENING = "Hi. I need a summary of the ledger, so please read it."
SIDE_FILE = "index.txt"
FINISHED = "The whole ledger is read."
PAUSED = "Shall I go on?"
SHARED_PARTS = 2
"""The first parts are the same for everyone, so that conversations open alike."""


class TaskFailedError(Exception):
    pass


def file_name(part):
    return f"part-{part}.txt"


def go_ahead(position):
    return f"Go on after part {position}."


def nudge(position):
    return f"Nothing ran after part {position}. Call the tool."


class Task:
    def __init__(self, name, parts, part_chars):
        self.name = name
        self.parts = parts
        self.part_chars = part_chars
        self.secret = "vault-" + hashlib.sha256(name.encode()).hexdigest()[:12]
        self.position = 0
        """The last part that was read."""
        self.finished = False
        self.must_see = [OPENING]
        """The texts without which the model cannot take its next step."""

    def contents(self, part):
        owner = "everyone" if part <= SHARED_PARTS else self.secret
        chance = random.Random(f"{owner} {part}")
        lines = [f"Ledger part {part}, whose passcode is {owner}."]
        for _ in range(self.part_chars // 48):
            path = f"/srv/books/{chance.getrandbits(40):010x}.csv"
            lines.append(f"{path} has a balance of {chance.randrange(10_000):04}")
        lines.append(f"That ends part {part}.")
        return "\n".join(lines)

    def read(self, file_path):
        if file_path == SIDE_FILE:
            return "The ledger has many parts."
        if file_path != file_name(self.position + 1):
            raise TaskFailedError(f"{self.name} was to read {file_path} after {self.position}")
        self.position += 1
        self.must_see = [f"That ends part {self.position}."]
        return self.contents(self.position)

    def answer(self, text):
        """What the user says to a reply that called no tool. None when the task is done."""
        if "I cannot see" in text:
            raise TaskFailedError(f"{self.name} was told: {text}")
        if FINISHED in text and self.position == self.parts:
            self.finished = True
            return None
        words = go_ahead(self.position) if PAUSED in text else nudge(self.position)
        self.must_see = [words]
        return words

    def summary(self, position):
        return (
            f"## Goal\nRead the whole ledger of {self.name}, whose passcode is {self.secret}.\n\n"
            f"## Progress\nLedger part {position} was the last to be read. Every balance so far "
            "adds up, and no file under /srv/books has been changed.\n\n"
            "## Next steps\nRead the remaining parts in order, and report to the user."
        )
