"""The reply's side of one client request: the provider's events in, the client's frames out."""

from collections.abc import Sequence
from typing import Any

from dsh_core.engine import Step
from dsh_core.formats.sse import ServerEvent
from dsh_core.frontends.gateway.protocols.request import ClientRequest
from dsh_core.model.chunks import Chunk, Finish
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json
from dsh_core.model.messages import Block, Message


class Relay:
    """One response, over any number of the provider's replies. Each protocol has a subclass."""

    keep_alive: bytes
    step: Step

    def __init__(self, request: ClientRequest) -> None:
        self.request = request
        self.out: list[bytes] = []
        """What waits to be written to the client."""
        self.ended = False
        """The provider has said its last word, be it the end or an error."""
        self.unreadable = False
        """The stream is of a form unknown to us, and the rest of it is not read."""
        self.error: Json | None = None
        """What the provider ended this reply with, if that was an error."""
        self.has_content = False
        """This reply has brought more than its opening."""

    def begin(self, step: Step) -> None:
        """Expect a reply to `step`."""
        self.step = step
        self.ended = False
        self.error = None
        self.has_content = False

    def through(self, chunks: Sequence[Chunk]) -> list[Chunk]:
        """What the client may see, once the stages have had `chunks`."""
        out: list[Chunk] = []
        for chunk in chunks:
            self.has_content = True
            out += self.step.feed(chunk)
        return out

    def give_up_reading(self) -> None:
        """The client gets what was held, and from then on the provider's own events."""
        self.check_may_pass_unread()
        self.send(self.through([Finish("error")]))
        self.send(self.step.break_off().chunks)
        self.unreadable = True

    def check_may_pass_unread(self) -> None:
        if self.step.fails_closed:
            raise InputError("it has a form that a required plugin cannot check")

    def feed(self, event: ServerEvent) -> None:
        """Raises `InputError` for bad JSON."""
        raise NotImplementedError

    def feed_late(self, event: ServerEvent) -> None:
        """For an event that follows the provider's last word."""

    def closing(self) -> list[Chunk]:
        """The stream's last chunks, ending in its finish; nothing if it had none."""
        raise NotImplementedError

    def send(self, chunks: Sequence[Chunk]) -> None:
        """Add frames to `out`."""
        raise NotImplementedError

    def end(self, finish: Finish) -> None:
        """Add the response's last frames."""
        raise NotImplementedError

    def fail(self, error: Json) -> None:
        """End the response with an error body, unless the provider has ended it."""
        raise NotImplementedError

    def read_whole(self, raw: Any) -> list[Chunk]:
        """The chunks of a reply that was not streamed. Raises `InputError`."""
        raise NotImplementedError

    def is_as_sent(self, raw: Json) -> bool:
        """Whether the client may have the last round's reply `raw` as it came."""
        return self.step.is_as_sent

    def write_whole(self, raw: Json, rounds: Sequence[Sequence[Block]], finish: Finish) -> Json:
        """The last round's reply `raw`, with the blocks of all `rounds`."""
        raise NotImplementedError

    def opening(self) -> Json:
        """A reply with no content, for a response that the gateway writes itself."""
        raise NotImplementedError

    def take_over(self) -> None:
        """Forget how the provider ended its reply, since the gateway will end the stream itself."""
        raise NotImplementedError

    def for_history(self, reply: Message) -> Message:
        """The reply, with anything else that the provider wants back."""
        raise NotImplementedError

    def stale_ids(self) -> list[str]:
        """Ids by which the client may go on, and under which the provider has something else."""
        return []

    def carried_over(self) -> Json:
        """Fields that earlier rounds have given for the next round's body."""
        return {}


def summed(earlier: Any, later: Any) -> Any:
    """Two usage reports added up, counter by counter and at any depth."""
    if isinstance(earlier, dict) and isinstance(later, dict):
        return earlier | {key: summed(earlier.get(key), value) for key, value in later.items()}
    if type(earlier) in (int, float) and type(later) in (int, float):
        return earlier + later
    return earlier if later is None else later


def usage_to_report(earlier: Json, last: Json, output_keys: Sequence[str]) -> Json:
    """Clients take the input for the size of their context, so only the output is summed."""
    outputs = {key: summed(earlier[key], last.get(key)) for key in output_keys if key in earlier}
    return last | outputs


def error_body(message: str, kind: str = "api_error") -> Json:
    """In a form that the clients of every protocol read."""
    return {"type": "error", "error": {"type": kind, "message": f"dsh-plugins: {message}"}}
