"""Plays a plan through a frontend, or without it."""

from contextlib import ExitStack, closing
from dataclasses import dataclass, field

from .chat_client import ChatClient
from .dsh_client import DshClient
from .langchain_client import LangChainClient
from .pydantic_client import PydanticClient
from .resending_client import ResendingClient
from .routes import ROUTES
from .task import Task, TaskFailedError
from .worlds import BareDsh, Direct, LinkedDsh, WithGateway, WithHost

SUBAGENT_PARTS = 4


@dataclass(frozen=True)
class Frontend:
    client: type
    world: type
    direct_client: type
    direct_world: type
    routes: list[str]


def _routes(protocol):
    return [name for name, route in ROUTES.items() if route.protocol == protocol]


FRONTENDS = {
    "gateway-openai": Frontend(
        ResendingClient, WithGateway, ResendingClient, Direct, _routes("openai")
    ),
    "gateway-anthropic": Frontend(
        ResendingClient, WithGateway, ResendingClient, Direct, _routes("anthropic")
    ),
    "gateway-responses": Frontend(
        ResendingClient, WithGateway, ResendingClient, Direct, _routes("responses")
    ),
    "chat": Frontend(ChatClient, WithHost, ResendingClient, Direct, _routes("openai")),
    "pydantic-ai": Frontend(
        PydanticClient,
        WithHost,
        PydanticClient,
        Direct,
        ["openai", "kimi", "llama.cpp", "claude", "claude-bound", "deepseek-anthropic"],
    ),
    "langchain": Frontend(
        LangChainClient,
        WithHost,
        LangChainClient,
        Direct,
        # LangChain alone cannot finish a task on these.
        [name for name in ROUTES if name not in ("deepseek", "gemini", "mistral", "claude-beta")],
    ),
    "dsh": Frontend(DshClient, LinkedDsh, DshClient, BareDsh, ["deepseek-anthropic"]),
}


@dataclass
class Outcome:
    failure: str | None = None
    requests: dict = field(default_factory=dict)
    """For each task, what the provider received while it was being worked on."""
    usage: list = field(default_factory=list)
    events: list = field(default_factory=list)
    home_bytes: int = 0
    home_ratio: int = 0


def run_direct(frontend, plan, folder):
    return Run(frontend.direct_client, frontend.direct_world(plan, folder)).play()


def run_through(frontend, plan, folder, plugins=None):
    """`plugins` takes the place of the installed ones."""
    return Run(frontend.client, frontend.world(plan, folder, plugins)).play()


class Run:
    def __init__(self, client_type, world):
        self.client_type = client_type
        self.world = world
        self.plan = world.plan
        self.outcome = Outcome(usage=world.usage, home_ratio=world.home_ratio)
        self.clients = ExitStack()

    def play(self):
        with closing(self.world), self.clients:
            try:
                self._take_turns(self._users())
            except TaskFailedError as error:
                task = self.world.model.task
                self.outcome.failure = f"{task.name} after part {task.position}: {error}"
        files = [path for path in self.world.home.rglob("*") if path.is_file()]
        self.outcome.home_bytes = sum(path.stat().st_size for path in files)
        return self.outcome

    def _users(self):
        users = [self._client("ann", self.plan.parts, "key-a", "the first firm", "ann")]
        if self.plan.second_user == "key":
            users.append(self._client("bob", self.plan.parts, "key-b", "the first firm", "bob"))
        elif self.plan.second_user == "system":
            users.append(self._client("bob", self.plan.parts, "key-a", "the other firm", "bob"))
        return users

    def _client(self, task_name, parts, key, persona, session_name):
        task = Task(task_name, parts, self.plan.part_chars)
        self.outcome.requests[task] = []
        client = self.client_type(self.world, task, key, persona, session_name)
        return self.clients.enter_context(closing(client))

    def _take_turns(self, users, with_events=True):
        pending = {user: sorted(self.plan.events.items()) if with_events else [] for user in users}
        for _ in range(5 * users[0].task.parts + 20):
            working = [user for user in users if not user.task.finished]
            if not working:
                return
            for user in working:
                while pending[user] and pending[user][0][0] <= user.task.position:
                    _, event = pending[user].pop(0)
                    self._happen(event, user)
                self._as(user, user.advance)
        raise TaskFailedError("the task goes round in circles")

    def _happen(self, event, user):
        self.outcome.events.append(event)
        if event in ("outage", "late_outage"):
            setattr(self.world.model, event, True)
        elif event in ("restart", "lose_store"):
            self.world.restart(lose_store=event == "lose_store")
        elif event == "subagent":
            name = f"{user.name}-subagent-{len(self.outcome.events)}"
            subagent = self._client(name, SUBAGENT_PARTS, user.key, name, user.name)
            subagent.has_joined = True
            self._take_turns([subagent], with_events=False)
        else:
            self._as(user, getattr(user, f"on_{event}"))

    def _as(self, user, action):
        self.world.model.task = user.task
        start = len(self.world.provider.requests)
        try:
            action()
        finally:
            self.outcome.requests[user.task] += self.world.provider.requests[start:]
