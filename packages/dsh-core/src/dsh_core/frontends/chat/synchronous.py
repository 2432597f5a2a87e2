"""The API for a blocking loop."""

from collections.abc import Iterable, Iterator
from typing import Any, Self

from dsh_core.frontends.chat.base import ChatBase, require_finished
from dsh_core.frontends.chat.reader import Prose
from dsh_core.model.events import TurnEndReason
from dsh_core.model.jsonio import Json
from dsh_core.model.messages import ToolCall


class Chat(ChatBase):
    """One session's history, for a hand-written loop on OpenAI-style messages.

    While it `needs_step`: send `request()`, pass the response to `stream` or `complete`, and
    `add_result` for each of the `calls`.
    """

    def add(self, *messages: Any) -> None:
        """Append OpenAI-style messages. A string is a user's message."""
        self._add(messages)

    def add_result(self, call: ToolCall, result: Any, *, is_error: bool = False) -> None:
        """Answer one of `calls`. Anything but a string is sent as JSON."""
        self._add_result(call, result, is_error)

    def request(self, **options: Any) -> Json:
        """Begin a step. Returns the arguments for `chat.completions.create`, with `options`.

        Raises `TurnStoppedError` if a plugin ends the turn before the model is asked.
        """
        return self._request(options)

    def retry(self, error: BaseException) -> bool:
        """Tell the plugins what `create` raised. If this is True, send a new `request()`."""
        return self._retry(error)

    def stream(self, chunks: Iterable[Any]) -> Iterator[Prose]:
        """Yield the repaired text and reasoning, and put the reply in the history.

        If the stream fails, what the plugins held is yielded before the error. Then retry, with
        the same request or a new one, or `end_turn`.
        """
        reader = self._read()
        try:
            for chunk in chunks:
                yield from reader.feed(chunk)
                if reader.stopped:
                    getattr(chunks, "close", lambda: None)()
                    break
        except Exception:
            yield from reader.break_off()
            raise
        yield from self._finish(reader)
        require_finished(reader)

    def complete(self, completion: Any) -> Json:
        """`stream`, for a response that was not streamed. Returns the repaired message."""
        return self._complete(completion)

    def summary_request(self, prompt: str, **options: Any) -> Json:
        """Arguments that ask `prompt` of the history as it is being sent. It begins no step."""
        return self._summary_request(prompt, options)

    def compact(self, summary: str, *, keep: int = 0) -> None:
        """Put `summary` in place of all but the system prompt and the last `keep` messages."""
        self._compact(summary, keep)

    def end_turn(self, reason: TurnEndReason | None = None) -> None:
        """Give up a turn that the model has not finished. Any other ends by itself."""
        self._end_turn(reason)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.end_turn()
