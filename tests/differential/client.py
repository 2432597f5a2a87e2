"""What the clients of every frontend have in common."""

from .plans import QUIRKS
from .routes import ROUTES

FULL = 0.6
"""The share of the window above which a client compacts."""
SLIDE_AT = 14
SLIDE_BY = 5
PRUNE_EVERY = 8
PRUNED = "[Old tool result content cleared]"
NOTE_START = "<system-reminder>"
SUMMARY_START = "The conversation so far was compacted into this summary:\n\n"


class Client:
    """Works on one task. A subclass has a method `on_EVENT` for each event that is its own."""

    habits = ()
    events = ()
    quirks = QUIRKS

    def __init__(self, world, task, key, persona, name):
        self.world = world
        self.plan = world.plan
        self.route = ROUTES[world.plan.route]
        self.task = task
        self.key = key
        self.persona = persona
        self.name = name
        self.day = 1
        self.minute = 0
        self.notes = 0

    @property
    def system(self):
        now = f"2027-03-{self.day:02}, {self.minute} minutes after nine"
        return f"You are a bookkeeper for {self.persona}. It is {now}."

    def advance(self):
        """Take one step, or one turn where the frontend cannot stop between steps."""
        raise NotImplementedError

    def close(self):
        pass

    def is_full(self, input_tokens):
        return bool(self.plan.window) and input_tokens > FULL * self.plan.window

    def note(self):
        self.notes += 1
        return f"{NOTE_START}This is request {self.notes}.</system-reminder>"


class TurnClient(Client):
    """For a framework that runs a whole turn at once."""

    def on_regenerate(self):
        position = self.task.position
        must_see = self.task.must_see
        self._run()
        self.task.position = position
        self.task.must_see = must_see

    def _run(self):
        raise NotImplementedError
