"""The histories that real providers refuse."""

from collections.abc import Iterator, Sequence
from typing import Any

from dsh_core.model.jsonio import Json
from dsh_core.model.messages import Block, Reasoning


class Rules:
    def __init__(self, binds_history: bool, needs_reasoning: bool) -> None:
        self.binds_history = binds_history
        self.needs_reasoning = needs_reasoning
        self._signed: dict[str, list[tuple[str, list[Any]]]] = {}
        """For each signature: the texts it was given to, and the history ahead of each."""

    def remember(self, request: Json, blocks: Sequence[Block | str]) -> None:
        for block in blocks:
            if isinstance(block, Reasoning) and block.signature:
                ahead = _plain(request.get("messages", [])) if self.binds_history else []
                self._signed.setdefault(block.signature, []).append((block.text, ahead))

    def refusal(self, request: Json, anthropic: bool) -> str | None:
        try:
            return next((self._anthropic if anthropic else self._openai)(request["messages"]), None)
        except (AttributeError, KeyError, TypeError):
            return None  # A request of another form is the script's to answer.

    def _openai(self, messages: list[Json]) -> Iterator[str]:
        waiting: list[Any] = []
        for at, message in enumerate([*messages, {}]):
            if message.get("role") == "tool":
                yield from _answer(waiting, message.get("tool_call_id"), at)
                continue
            if waiting:
                yield f"messages.{at}: the calls {waiting} have no results"
            waiting = [call.get("id") for call in message.get("tool_calls") or ()]
            if waiting and self.needs_reasoning and message.get("reasoning_content") is None:
                yield f"messages.{at}: reasoning_content must be passed back"

    def _anthropic(self, messages: list[Json]) -> Iterator[str]:
        waiting: list[Any] = []
        running: set[Any] = set()
        for at, message in enumerate(messages):
            blocks = _blocks(message)
            if at and (messages[at - 1]["role"], message["role"]) == ("system", "user"):
                yield f"messages.{at}: only a reply may follow a system message"
            if running and message["role"] == "user" and any("text" in b for b in blocks):
                yield f"messages.{at}: only results may be sent until {running} have answered"
            running |= {b.get("id") for b in blocks if b.get("type") == "server_tool_use"}
            running -= {block.get("tool_use_id") for block in blocks}
            if not blocks and at < len(messages) - 1:
                yield f"messages.{at}: the content is empty"
            for block in blocks:
                if block.get("type") == "tool_result":
                    yield from _answer(waiting, block.get("tool_use_id"), at)
                elif waiting:
                    break
            if waiting:
                yield f"messages.{at}: must begin with the results of {waiting}"
            waiting = [block.get("id") for block in blocks if block.get("type") == "tool_use"]
            for block in blocks:
                if block.get("type") == "thinking":
                    yield from self._thinking(block, messages[:at])
                elif block.get("type") == "text" and not block.get("text"):
                    yield f"messages.{at}: a text block is empty"
        if waiting:
            yield f"the calls {waiting} have no results"

    def _thinking(self, block: Json, ahead: list[Json]) -> Iterator[str]:
        place = f"messages.{len(ahead)}"
        if not block.get("signature"):
            if self.binds_history:
                yield f"{place}: thinking needs a signature"
            return
        signed = self._signed.get(block["signature"], ())
        histories = [history for text, history in signed if text == block.get("thinking")]
        if not histories:
            yield f"{place}: the signature does not match the thinking"
        elif self.binds_history and _plain(ahead) not in histories:
            yield f"{place}: the history ahead of a signature has changed"


def _answer(waiting: list[Any], call_id: Any, at: int) -> Iterator[str]:
    if call_id in waiting:
        waiting.remove(call_id)
    else:
        yield f"messages.{at}: the result for {call_id} has no call"


def _blocks(message: Json) -> list[Json]:
    content = message.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def _plain(messages: list[Json]) -> list[Any]:
    """A history as the model reads it: without cache markers, or the bounds of like messages."""
    return [
        (message.get("role"), {k: v for k, v in block.items() if k != "cache_control" and v})
        for message in messages
        for block in _blocks(message)
    ]
