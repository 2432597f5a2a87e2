"""Reads other programs' rows, whose shapes change from one release to the next."""

import codecs
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import msgspec

from dsh_core.formats.log_file import LogFile
from dsh_core.formats.recorded import LAST_SECOND, MOST_TOKENS
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json, load_json
from dsh_core.model.model_info import TokenUsage

_KIND_CHARS = 40


class UnknownRowError(ValueError):
    """The row is of a kind that the reader does not know."""


class Skipped:
    """What could not be read."""

    def __init__(self) -> None:
        self.kinds: Counter[str] = Counter()
        self.torn_line: int | None = None
        """The number of a last line that is cut short."""

    @contextmanager
    def if_unknown(self, row: Any) -> Iterator[None]:
        """Count the row and go on, if it has another shape than the block expects."""
        try:
            yield
        except UnknownRowError as error:
            self.kinds[str(error)[:_KIND_CHARS]] += 1
        except (AttributeError, LookupError, TypeError, ValueError):
            kind = row.get("type", "?") if isinstance(row, dict) else "?"
            self.kinds[str(kind)[:_KIND_CHARS]] += 1


def read_rows(file: LogFile, take: Callable[[Json], None]) -> Skipped:
    """Give `take` each row of a JSON Lines file."""
    skipped = Skipped()
    for number, line in enumerate(file.lines(), 1):
        line = line.removeprefix(codecs.BOM_UTF8)
        if not line or line.isspace():
            continue
        if skipped.torn_line:  # It was not the last. A crash leaves such lines.
            skipped.kinds["not JSON"] += 1
            skipped.torn_line = None
        try:
            row = load_json(line)
        except InputError:
            skipped.torn_line = number
            continue
        with skipped.if_unknown(row):
            take(row)
    return skipped


def text_of(value: Any) -> str:
    """A field that holds text or nothing."""
    if not isinstance(value, str | None):
        raise TypeError("not text")
    return value or ""


def object_of(value: Any) -> Json:
    """A field that the reader can do without."""
    return value if isinstance(value, dict) else {}


def seconds_of(value: Any) -> float | None:
    """From ISO 8601 text, or from milliseconds."""
    try:
        seconds = datetime.fromisoformat(value).timestamp() if type(value) is str else value / 1000
    except (OSError, OverflowError, TypeError, ValueError):
        return None
    return seconds if 0 < seconds < LAST_SECOND else None


def count_of(value: Any) -> int:
    """A whole number, also as a converter may have written it: `12.0` or `"12"`. Else 0."""
    try:
        count = msgspec.convert(value or 0, int, strict=False)
    except ValueError:
        return 0
    return count if 0 < count < MOST_TOKENS else 0


def usage_of(*, input: Any, output: Any, read: Any, write: Any) -> TokenUsage | None:
    """None where the provider counted nothing."""
    usage = TokenUsage(*map(count_of, (input, output, read, write)))
    return usage if usage.total_input else None
