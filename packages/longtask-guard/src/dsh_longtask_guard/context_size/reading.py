"""The tools that read kept texts back: pages, searches and lists."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from dsh_core import Json, Tool, ToolError, clip
from dsh_longtask_guard.context_size.noise import ESCAPE_CODE
from dsh_longtask_guard.shelf import Entry, Shelf
from dsh_longtask_guard.state import GuardContext
from dsh_longtask_guard.texts import MARKER, READ_TOOL, REASONING_TOOL

PAGE_CHARS = 12_000
MAX_PAGE_CHARS = 40_000
"""Below the size at which DSH cuts a tool result."""
MAX_QUERY_CHARS = 1000
LIST_ROWS = 30
MATCHES_PER_TEXT = 3
_AROUND_CHARS = 120
_PAGES_IN_A_LIMIT = 5


def _without_bounds(schema: Json) -> None:
    """The schema is paid for in every request, and a wrong value gets an error that says why."""
    for name, field in schema["properties"].items():
        options = field.get("anyOf", [field])[0]
        schema["properties"][name] = {
            key: options[key] for key in ("type", "enum") if key in options
        }


class ReadArguments(BaseModel):
    # An id may be all digits.
    model_config = ConfigDict(coerce_numbers_to_str=True, json_schema_extra=_without_bounds)

    id: str | None = None
    query: str | None = Field(None, max_length=MAX_QUERY_CHARS)
    offset: int = Field(0, ge=0)
    limit: int = Field(PAGE_CHARS, ge=1)


class ReasoningArguments(BaseModel):
    model_config = ConfigDict(json_schema_extra=_without_bounds)

    action: Literal["list", "read"] | None = None
    file: str | None = None
    offset: int = Field(0, ge=0)


def read(ctx: GuardContext, arguments: ReadArguments) -> str:
    shelf = Shelf(ctx)
    query = (arguments.query or "").strip()
    offset = arguments.offset
    if arguments.id:
        if (entry := shelf.find(arguments.id)) is None:
            raise ToolError(
                f"This session has no archived text with the id {clip(arguments.id, 80)!r}. "
                "Do not retry it; search with query instead."
            )
        if not query:
            return _page(shelf, entry, offset, min(arguments.limit, _longest_page(ctx)))
        return _rows(_matches(shelf, [entry], query, None), offset, "No match in that text.")
    entries = shelf.entries()
    if not entries:
        return "Nothing has been archived in this session. Any earlier history is unavailable."
    if query:
        matches = _matches(shelf, entries, query, MATCHES_PER_TEXT)
        return _rows(matches, offset, "No match. The query must appear as written, in any case.")
    rows = (f"id={entry['id']} ({entry['size']} chars) {entry['about']}" for entry in entries)
    return _rows(rows, offset, "")


def read_reasoning(ctx: GuardContext, arguments: ReasoningArguments) -> str:
    shelf = Shelf(ctx)
    name = arguments.file
    entries = shelf.entries("reasoning")
    if arguments.action == "list" or not (arguments.action or name):
        rows = (f"{Path(entry['path']).name} ({entry['size']} chars)" for entry in entries)
        return _rows(rows, arguments.offset, "No reasoning has been saved in this session.")
    entry = shelf.find(name, "reasoning") if name else next(iter(entries), None)
    if entry is None:
        raise ToolError("This session saved no such reasoning; action=list names what it did.")
    return _page(shelf, entry, arguments.offset, PAGE_CHARS)


def _page(shelf: Shelf, entry: Entry, offset: int, limit: int) -> str:
    if (text := shelf.text(entry)) is None:
        raise ToolError(f"{entry['path']} was removed or changed. Do not retry; the text is gone.")
    if offset and offset >= len(text):
        raise ToolError(f"offset {offset} is past the end: the text has {len(text)} characters.")
    end = min(offset + limit, len(text))
    more = f"; continue with offset={end}" if end < len(text) else ""
    return f"[id={entry['id']}, characters {offset}-{end} of {len(text)}{more}]\n{text[offset:end]}"


def _longest_page(ctx: GuardContext) -> int:
    """A page that the provider would refuse could only be cut, and asked for again."""
    facts = ctx.state.routes.get(ctx.state.last_route)
    limit = facts and facts.limit.chars
    return min(limit // _PAGES_IN_A_LIMIT + 1, MAX_PAGE_CHARS) if limit else MAX_PAGE_CHARS


def _matches(shelf: Shelf, entries: list[Entry], query: str, most: int | None) -> Iterator[str]:
    for entry in entries:
        if (text := shelf.text(entry)) is None:
            yield f"id={entry['id']} could not be searched: its file was removed or changed."
            continue
        for count, match in enumerate(_pattern(query, "\x1b" in text).finditer(text)):
            if count == most:
                yield f"id={entry['id']} has more matches; repeat the query with that id."
                break
            span = _lines_around(text, match)
            yield f"id={entry['id']} offset={span.start}:\n{text[span]}"


def _pattern(query: str, has_colours: bool) -> re.Pattern[str]:
    """Any run of white space matches any other, and colour codes may lie inside a word."""
    gap = f"(?:{ESCAPE_CODE})*" if has_colours else ""
    words = (gap.join(map(re.escape, word)) for word in query.split())
    return re.compile(rf"{gap}\s+{gap}".join(words), re.IGNORECASE)


def _lines_around(text: str, match: re.Match[str]) -> slice:
    """Whole lines where they are short enough, so that an edit can use them as they are."""
    start = max(match.start() - _AROUND_CHARS, 0)
    end = match.end() + _AROUND_CHARS
    if start:
        start = text.find("\n", start - 1, match.start()) + 1 or start
    last_break = text.rfind("\n", match.end(), end + 1)
    return slice(start, last_break if last_break >= 0 and end < len(text) else end)


def _rows(rows: Iterable[str], offset: int, if_none: str) -> str:
    page = list(islice(rows, min(offset, 2**31), min(offset, 2**31) + LIST_ROWS + 1))
    if len(page) > LIST_ROWS:
        page[-1] = f"[more: repeat with offset={offset + LIST_ROWS}]"
    return "\n".join(page) or ("No more rows." if offset else if_none)


TOOLS = (
    Tool(
        READ_TOOL,
        f"Get the text behind a {MARKER} line by its id, or find a literal query in such texts. "
        "For what a summary replaced, use sumidx_search if offered.",
        ReadArguments,
        read,
        read_only=True,
    ),
    Tool(
        REASONING_TOOL,
        "List or read the reasoning of turns that ended with no answer.",
        ReasoningArguments,
        read_reasoning,
        read_only=True,
    ),
)
