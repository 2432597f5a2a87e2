"""Remembers what each signature was given for, and checks it when it comes back."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

from dsh_core.model.jsonio import Json
from dsh_core.testing.provider_exchange import Received
from dsh_core.testing.provider_history import Entry, blocks_of, canonical

BINDING_BETA = "thinking-binding-controls-2026-08-01"


@dataclass(frozen=True)
class Place:
    """Where in a conversation a block stands."""

    setup: str
    """A digest of the top-level system prompt and the set of tools."""
    said: str = ""
    """A digest of the earlier blocks other than thinking."""
    thoughts: tuple[str, ...] = ()
    """The signatures of the earlier thinking."""

    def after(self, role: str, block: Json) -> "Place":
        if block.get("type") == "thinking":
            return replace(self, thoughts=(*self.thoughts, block.get("signature", "")))
        return replace(self, said=_digest(self.said, role, canonical(block)))

    def stands_for(self, original: "Place") -> bool:
        """Whether this is `original`, with at most its oldest thinking removed."""
        if (self.setup, self.said) != (original.setup, original.said):
            return False
        return not self.thoughts or original.thoughts[-len(self.thoughts) :] == self.thoughts


class Signatures:
    def __init__(self) -> None:
        # A script may use one signature several times, so each has a list.
        self._thinking: dict[tuple[str, str], list[Place]] = {}
        self._summaries: dict[tuple[str, str], Place] = {}

    def remember(self, request: Received, reply: Entry) -> None:
        """Note the signed blocks of a reply to `request`."""
        if not any(block.get("signature") for block in reply.blocks):
            return
        place, _ = self._follow(request, binds=_drops_invalid_blocks(request))
        for block in reply.blocks:
            if block.get("type") == "thinking":
                self._thinking.setdefault(_key(block), []).append(place)
            elif block.get("type") == "compaction":
                self._summaries[_key(block)] = place
            place = place.after(reply.role, block)

    def problems(self, request: Received, binds: bool) -> Iterator[str]:
        if any(_is_sealed(block) for entry in request.history for block in entry.blocks):
            _, problems = self._follow(request, binds)
            yield from problems

    def _follow(self, request: Received, binds: bool) -> tuple[Place, list[str]]:
        """Go through a request. Returns the place at its end, and what is wrong on the way."""
        place = Place(_setup(request))
        problems = []
        for at, entry in enumerate(request.history):
            for number, block in enumerate(entry.blocks):
                path = f"messages.{at}.content.{number}"
                if block.get("type") == "compaction" and block.get("signature"):
                    summarized = self._summaries.get(_key(block))
                    if summarized is None:
                        problems.append(f"{path}: Invalid `signature` in `compaction` block")
                    else:
                        # The summary stands for its messages, so later thinking stays valid.
                        place = replace(summarized, setup=place.setup)
                    continue
                if _is_sealed(block):
                    invalid = f"{path}: Invalid `signature` in `thinking` block"
                    originals = self._thinking.get(_key(block), [])
                    if not originals and (binds or block.get("signature")):
                        problems.append(invalid)
                    elif binds and not any(map(place.stands_for, originals)):
                        if _drops_invalid_blocks(request):
                            continue
                        problems.append(f"{invalid}. It is bound to a different conversation.")
                place = place.after(entry.role, block)
        return place, problems


def _is_sealed(block: Json) -> bool:
    # Mistral's thinking parts hold a list, and have no signature.
    if block.get("type") == "thinking":
        return not isinstance(block.get("thinking"), list)
    return block.get("type") == "compaction" and bool(block.get("signature"))


def _key(block: Json) -> tuple[str, str]:
    text = block.get("thinking") or block.get("content") or ""
    return block.get("signature") or "", text


def _setup(request: Received) -> str:
    system = [canonical(block) for block in blocks_of(request.body.get("system"))]
    tools = [canonical(tool) for tool in request.tools if not tool.get("defer_loading")]
    return _digest(*system, *sorted(tools))


def _drops_invalid_blocks(request: Received) -> bool:
    thinking = request.body.get("thinking") or {}
    behavior = (thinking.get("block_binding") or {}).get("prefix_mismatch_behavior")
    has_beta = BINDING_BETA in request.headers.get("anthropic-beta", "")
    return behavior == "drop_block" and has_beta and thinking.get("type") == "adaptive"


def _digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()
