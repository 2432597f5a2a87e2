"""What `stream_mode="messages"` shows of a response, in place of the provider's own tokens."""

from collections.abc import Sequence
from contextvars import copy_context
from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.runnables.config import ensure_config, merge_configs, var_child_runnable_config
from langgraph.constants import TAG_NOSTREAM
from langgraph.graph.message import push_message

from dsh_core import Chunk, Json, ReasoningDelta, TextDelta
from dsh_core.frontends.langchain.messages import DIALECT


class TokenStream:
    """Every round is shown as one message. If nothing streams, LangGraph shows that whole."""

    def __init__(self, model: Any) -> None:
        self._id: str | None = None
        """Of the message, once it streams."""
        self._rounds = 0
        self.has_output = False
        """Some of this round has been shown, so it cannot be asked for again."""
        self._config = ensure_config()
        self._is_off = not self._config["callbacks"] or _is_hidden(model, self._config)
        self._context = copy_context()
        self._has_text = False
        self._gap = ""

    def config_with(self, reader: Any) -> Any:
        """For the model's call: `reader` gets its tokens, and LangGraph does not."""
        return merge_configs(self._config, {"callbacks": [reader], "tags": [TAG_NOSTREAM]})

    def begin_round(self, tags: Sequence[str], metadata: Json) -> None:
        """Programs pick tokens by the model's tags and metadata, so ours carry the same."""
        own = [tag for tag in tags if tag != TAG_NOSTREAM and not tag.startswith("seq:")]
        config = self._config | {"metadata": metadata | ({"tags": own} if own else {})}
        self._context.run(var_child_runnable_config.set, config)
        self.has_output = False

    def note(self, piece: AIMessageChunk) -> None:
        """The first round's ids stand for all."""
        if not (self._id and self._rounds):
            self._id = piece.id or self._id or uuid4().hex

    def end_round(self) -> None:
        self._rounds += 1
        self._gap = "\n\n" if self._has_text else ""

    def show(self, chunks: Sequence[Chunk], piece: AIMessageChunk | None = None) -> None:
        """`piece` is the provider's, which goes on in its own form if it says the same."""
        text = "".join(chunk.text for chunk in chunks if type(chunk) is TextDelta)
        thought = "".join(chunk.text for chunk in chunks if type(chunk) is ReasoningDelta)
        if text and self._gap:
            self._push(AIMessageChunk(content=self._gap))
            self._gap = ""
        if piece is not None and (piece.content or thought):
            metadata = piece.response_metadata
            dialect = {key: metadata[key] for key in DIALECT if key in metadata}
            unfinished = {"response_metadata": dialect, "usage_metadata": None}
            self._push(piece.model_copy(update=unfinished | {"chunk_position": None}))
        elif text or thought:
            reasoning = {"reasoning_content": thought} if thought else {}
            self._push(AIMessageChunk(content=text, additional_kwargs=reasoning))
        self._has_text |= bool(text)
        self.has_output |= bool(self._id and not self._is_off and (text or thought))

    def end(self, reply: AIMessage) -> None:
        """The calls come last, since plugins judge them when the reply has ended."""
        if self._id and self._rounds == 1 and reply.id:
            self._id = reply.id
        reply.id = self._id or reply.id
        last = AIMessageChunk(
            content="",
            tool_calls=reply.tool_calls,
            invalid_tool_calls=reply.invalid_tool_calls,
            response_metadata=reply.response_metadata,
            usage_metadata=reply.usage_metadata,
            chunk_position="last",
        )
        self._push(last)

    def _push(self, piece: AIMessageChunk) -> None:
        if self._id and not self._is_off:
            piece.id = self._id
            self._context.run(push_message, piece, state_key=None)


def _is_hidden(model: Any, config: Any) -> bool:
    """Whether the program keeps this model's tokens out of the stream, as `PIIMiddleware` does."""
    places = (
        config["tags"],
        getattr(config["callbacks"], "tags", None),
        getattr(model, "tags", None),
        getattr(model, "config", {}).get("tags"),
    )
    return any(TAG_NOSTREAM in tags for tags in places if tags)
