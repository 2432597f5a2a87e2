"""Passes reasoning back to OpenAI-style providers, for the packages that drop it.

`ChatOpenAI` neither reads nor sends reasoning, signed blocks or Gemini's signatures on calls, and
`ChatDeepSeek` reads the reasoning and does not send it. Neither has a public way to change that, so
a copy of the model gets three methods wrapped. `ChatAnthropic` needs nothing.
"""

from contextlib import suppress
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableBinding

from dsh_core import BlockEnd, Chunk, InputError, Json, ReasoningDelta, ToolCall
from dsh_core.engine import OpenAIDecoder
from dsh_core.frontends.langchain.messages import CALL_FIELDS

_CAME_AS = "dsh_reasoning_fields"
"""In `additional_kwargs`: the fields that held the reasoning, and those that hold signed blocks."""
_METHODS = ("_get_request_payload", "_create_chat_result", "_convert_chunk_to_generation_chunk")


class ReasoningKeeper:
    """For one request. `wanted` is None until the provider has demanded reasoning or refused it."""

    def __init__(self, wanted: bool | None) -> None:
        self.sent: bool | None = None
        """Whether the request had reasoning. None where the model's package sees to that."""
        self._wanted = wanted
        self._decoder = OpenAIDecoder()

    def attached_to(self, runnable: Any) -> Any:
        if isinstance(runnable, RunnableBinding):
            return runnable.model_copy(update={"bound": self.attached_to(runnable.bound)})
        if not all(hasattr(type(runnable), name) for name in _METHODS):
            return runnable
        self._model = runnable
        wrappers = (self._payload, self._whole, self._piece)
        return runnable.model_copy(update=dict(zip(_METHODS, wrappers, strict=True)))

    def add_to(self, reply: AIMessage, was_cut: bool) -> None:
        """Give the finished reply what can only be read from all of it."""
        decoder = self._decoder
        kept = reply.additional_kwargs
        signed = _with_signatures(decoder.signed) if was_cut else decoder.signed
        kept |= signed
        if "reasoning_content" in decoder.reasoning_fields:
            kept.setdefault("reasoning_content", "")  # DeepSeek wants it back even if it is empty.
        if signed or decoder.reasoning_fields not in ([], ["reasoning_content"]):
            kept[_CAME_AS] = {"text": decoder.reasoning_fields, "signed": list(signed)}
        blocks = (chunk.block for chunk in decoder.close() if isinstance(chunk, BlockEnd))
        if fields := {b.id: b.extra for b in blocks if isinstance(b, ToolCall) and b.extra}:
            kept[CALL_FIELDS] = fields

    def _payload(self, messages: Any, **options: Any) -> Json:
        payload: Json = self._model._get_request_payload(messages, **options)
        if len(payload.get("messages", ())) == len(messages):
            self.sent = False
            for message, raw in zip(messages, payload["messages"], strict=True):
                if isinstance(message, AIMessage):
                    self._pass_back(message.additional_kwargs, raw, bool(payload.get("tools")))
        return payload

    def _pass_back(self, kept: Json, raw: Json, has_tools: bool) -> None:
        came_as = kept.get(_CAME_AS, {})
        raw |= {name: kept[name] for name in came_as.get("signed", ()) if name in kept}
        for call in raw.get("tool_calls", ()):
            call |= kept.get(CALL_FIELDS, {}).get(call["id"], {})
        reasoning = kept.get("reasoning_content")
        if self._wanted or (self._wanted is None and has_tools and reasoning is not None):
            # Mistral's reasoning is a part of the content, and that is the package's to send.
            names = set(came_as.get("text") or ["reasoning_content"]) - {"content"}
            raw |= dict.fromkeys(names, reasoning or "")
            self.sent = True

    def _whole(self, response: Any, *others: Any, **options: Any) -> Any:
        result = self._model._create_chat_result(response, *others, **options)
        raw = response if isinstance(response, dict) else response.to_dict(warnings=False)
        with suppress(InputError):  # LangChain could read it, and that will do.
            self._note(self._decoder.feed_whole(raw), result.generations[0].message)
        return result

    def _piece(self, raw: Json, *others: Any, **options: Any) -> Any:
        piece = self._model._convert_chunk_to_generation_chunk(raw, *others, **options)
        with suppress(InputError):
            if piece is not None:
                self._note(self._decoder.feed(raw.get("chunk", raw)), piece.message)
        return piece

    def _note(self, chunks: list[Chunk], message: AIMessage) -> None:
        text = "".join(chunk.text for chunk in chunks if isinstance(chunk, ReasoningDelta))
        if text and self._decoder.reasoning_fields != ["content"]:
            message.additional_kwargs["reasoning_content"] = text


def _with_signatures(signed: dict[str, list[Any]]) -> dict[str, list[Any]]:
    """A block's signature comes last, and the provider refuses one that was cut before it."""
    whole = {name: list(filter(_has_signature, blocks)) for name, blocks in signed.items()}
    return {name: blocks for name, blocks in whole.items() if blocks}


def _has_signature(block: Any) -> bool:
    return isinstance(block, dict) and bool(block.get("signature") or block.get("data"))
