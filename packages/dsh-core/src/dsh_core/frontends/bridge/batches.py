"""Feeds a pipeline one batch of chunks, in the short form that `js/relay.mjs` speaks."""

from typing import Any

from dsh_core.engine import Pipeline
from dsh_core.formats.dsh_chunks import chunk_from_json, chunk_to_json
from dsh_core.model.chunks import Chunk, Finish, ReasoningDelta, Reclassify, TextDelta
from dsh_core.model.jsonio import Json


def feed_batch(pipeline: Pipeline, items: list[Any], end: str | None) -> Json:
    """`end` is how the stream broke off, if it did.

    In `out`, [start, stop] stands for chunks of the batch that nothing changed. `held` and `open`
    let JavaScript finish the reply alone. Without output the earlier ones still serve, so text that
    is held for long is not sent again and again. With `stopped`, a plugin has ended the reply
    before the provider did.
    """
    out: list[Any] = []
    run = [-1, -1]
    feed = pipeline.feed
    for at, chunk in enumerate(_unpack(items)):
        for result in feed(chunk):
            if result is not chunk:
                out.append(chunk_to_json(result))
            elif run[1] == at and out[-1] is run:
                run[1] = at + 1
            else:
                run = [at, at + 1]
                out.append(run)
    if pipeline.stopped and not pipeline.reply and end != "aborted":
        out += map(chunk_to_json, pipeline.feed(Finish()))
        return {"out": out, "stopped": True}
    if end:
        out += map(chunk_to_json, pipeline.close(end))
    if not out:
        return {"out": out}
    held = [chunk_to_json(c) for c in pipeline.unanswered() if not isinstance(c, Reclassify)]
    return {"out": out, "held": held, "open": pipeline.open_blocks(), "denied": pipeline.denied}


def _unpack(items: list[Any]) -> list[Chunk]:
    """A run of plain deltas comes as [type, index, text, text, …]."""
    chunks: list[Chunk] = []
    for item in items:
        if isinstance(item, list):
            kind, index, *texts = item
            delta = TextDelta if kind == "text-delta" else ReasoningDelta
            chunks += [delta(index, text) for text in texts]
        else:
            chunks.append(chunk_from_json(item))
    return chunks
