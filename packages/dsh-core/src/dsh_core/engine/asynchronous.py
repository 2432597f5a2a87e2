"""`Run` and `Step` for asyncio. Hooks and storage run in a thread, and stages on the loop."""

from collections.abc import Sequence
from typing import Any

from dsh_core.engine.changes import Change
from dsh_core.engine.entries import Entry
from dsh_core.engine.outcomes import Again, ClientCalls, Done, Failed
from dsh_core.engine.run import Run
from dsh_core.engine.step import Step
from dsh_core.engine.worker import Worker
from dsh_core.model.events import TurnEndReason
from dsh_core.model.messages import Message
from dsh_core.model.provider_error import ProviderError
from dsh_core.model.requests import Route, ToolSchema


class AsyncRun:
    """Awaits the methods of `run` that may block, and those of its steps.

    `Step.feed` never does, so call it directly. For any other method, use `worker.run`.
    """

    def __init__(self, run: Run) -> None:
        self.run = run
        self.worker = Worker()

    async def add(self, message: Message, *, past: bool = False) -> Message:
        """Await `Run.add`."""
        return await self.worker.run(self.run.add, message, past=past)

    async def sync(self, history: Sequence[Message | Entry], **options: Any) -> list[Change]:
        """Await `Run.sync`."""
        return await self.worker.run(self.run.sync, history, **options)

    async def step(self, route: Route, tools: Sequence[ToolSchema] = (), **options: Any) -> Step:
        """Await `Run.step`."""
        return await self.worker.run(self.run.step, route, tools, **options)

    async def finish(self, step: Step, **options: Any) -> Again | ClientCalls | Done | Failed:
        """Await `Step.finish`."""
        return await self.worker.run(step.finish, **options)

    async def fail(self, step: Step, error: ProviderError) -> Again | Failed:
        """Await `Step.fail`."""
        return await self.worker.run(step.fail, error)

    async def end(self, reason: TurnEndReason | None = None) -> list[Message]:
        """Await `Run.end`."""
        return await self.worker.run(self.run.end, reason)
