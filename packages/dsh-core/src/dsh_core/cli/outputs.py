"""The files that `replay` and `scan` are asked to write."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

from dsh_core.model.errors import InputError


def refuse_overwriting(recordings: Iterable[Path], *outputs: Path | None) -> None:
    taken = list(recordings)
    for output in filter(None, outputs):
        for other in taken:
            linked = output.exists() and other.exists() and output.samefile(other)
            if linked or output.resolve() == other.resolve():
                raise InputError(f"writing {output} would overwrite {other}")
        taken.append(output)


def create_private(path: Path) -> BinaryIO:
    """Private to the user, like the log that it repeats."""
    return open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600))
