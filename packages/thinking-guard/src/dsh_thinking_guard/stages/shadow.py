"""Runs stages for their reports alone, and lets the reply through as it came."""

from collections.abc import Sequence
from typing import Any

from dsh_core import Chunk, Output, Stage


class ShadowStage:
    order = 50
    held = 0

    def __init__(self, stages: Sequence[Stage]) -> None:
        self._stages = stages

    def feed(self, chunk: Chunk) -> Output:
        chunks: list[Any] = [chunk]
        for stage in self._stages:
            outputs = [(item, stage.feed(item)) for item in chunks]
            chunks = [new for item, out in outputs for new in ([item] if out is None else out)]
        return None
