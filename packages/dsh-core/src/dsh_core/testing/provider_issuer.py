"""Makes the ids and signatures of the scripted provider's replies, and remembers them."""

import hashlib
import random
import string
from collections.abc import Sequence

from msgspec.structs import replace

from dsh_core.model.jsonio import Json
from dsh_core.model.messages import Block, Opaque, Reasoning, Text, ToolCall
from dsh_core.testing.provider_exchange import CHARS_PER_TOKEN, Received
from dsh_core.testing.provider_history import blocks_of, canonical
from dsh_core.testing.provider_items import ItemStore
from dsh_core.testing.provider_rules import Rules
from dsh_core.testing.provider_signatures import Signatures


class Issuer:
    def __init__(self, seed: int | None) -> None:
        self.signatures = Signatures()
        self.items = ItemStore()
        self.thought_signatures: set[str] = set()
        self.reasoning: dict[str, str] = {}
        """The reasoning that came with each unguessable call id."""
        self.containers: dict[str, str] = {}
        """The container in which each call was made."""
        self._prefixes: set[bytes] = set()
        self._random = random.Random(seed)

    def complete(
        self, blocks: Sequence[Block | str], request: Received, number: int, rules: Rules
    ) -> list[Block]:
        """Give a script's blocks what a provider adds to the reply to its `number`th request."""
        reply: list[Block] = []
        for index, block in enumerate(blocks):
            if isinstance(block, str):
                block = Text(block)
            elif isinstance(block, Reasoning) and rules.signs_thinking and not block.signature:
                block = replace(block, replay={"signature": self._token(64)})
            elif isinstance(block, ToolCall):
                position = sum(isinstance(earlier, ToolCall) for earlier in reply)
                if not block.id and rules.call_ids == "numbered":
                    block = replace(block, id=f"c{number}_{index}")
                elif not block.id:
                    block = replace(block, id=self._call_id(block, position, request, rules))
                if rules.thought_signatures and position == 0:
                    block = self._with_thought_signature(block)
            reply.append(block)
        if rules.call_ids == "random":
            thought = "".join(block.text for block in reply if isinstance(block, Reasoning))
            self.reasoning |= {block.id: thought for block in reply if isinstance(block, ToolCall)}
        return reply

    def summary(self, blocks: Sequence[Block]) -> Opaque:
        """The block that answers a request for the provider's own compaction."""
        text = "".join(block.text for block in blocks if isinstance(block, Text))
        return Opaque("compaction", extra={"content": text, "signature": self._token(64)})

    def container(self, request: Received, reply: Sequence[Block]) -> Json:
        """The container that the request named, or a new one."""
        name = named_container(request) or f"container_{self._token(24)}"
        self.containers |= {block.id: name for block in reply if isinstance(block, ToolCall)}
        return {"id": name, "expires_at": "2099-01-01T00:00:00Z"}

    def cache(self, request: Received) -> int:
        """Store a request's prefixes. Returns the tokens of the longest that was there already."""
        parts = [canonical(tool) for tool in request.tools]
        parts += [canonical(block) for block in blocks_of(request.system)]
        for entry in request.history:
            parts += [entry.role + canonical(block) for block in entry.blocks]
        digest = hashlib.sha256()
        known = 0
        for part in parts:
            digest.update(part.encode())
            if digest.digest() in self._prefixes:
                known += len(part)
            self._prefixes.add(digest.digest())
        total = max(sum(map(len, parts)), CHARS_PER_TOKEN)
        return request.input_tokens * known // total

    def _call_id(self, call: ToolCall, position: int, request: Received, rules: Rules) -> str:
        if rules.call_ids == "call_0":
            return f"call_{position}"
        if rules.call_ids == "kimi":
            earlier = sum(len(entry.calls) for entry in request.history)
            return f"functions.{call.name}:{earlier + position}"
        if rules.call_ids == "mistral":
            return self._token(9)
        prefix = "toolu_" if request.protocol == "anthropic" else "call_"
        return prefix + self._token(24)

    def _with_thought_signature(self, call: ToolCall) -> ToolCall:
        signature = self._token(64)
        self.thought_signatures.add(signature)
        extra = {"extra_content": {"google": {"thought_signature": signature}}}
        return replace(call, extra=(call.extra or {}) | extra)

    def _token(self, length: int) -> str:
        return "".join(self._random.choices(string.ascii_letters + string.digits, k=length))


def named_container(request: Received) -> str | None:
    container = request.body.get("container")
    name = container.get("id") if isinstance(container, dict) else container
    return name if isinstance(name, str) else None
