"""A request to `/responses`, `/responses/compact` or `/responses/input_tokens`."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from dsh_core.engine import Entry, Outgoing, Step, reply_key
from dsh_core.formats.dsh_messages import other_fields
from dsh_core.formats.responses_input import InputWriter, sendable_reply
from dsh_core.formats.responses_items import (
    CALL_FIELDS,
    COMPACTION_TRIGGER,
    PART_SEPARATORS,
    Group,
    Grouping,
    call_of,
    is_plain_call,
    is_text,
    message_from_group,
    parts_of,
    text_of,
    type_of,
)
from dsh_core.formats.responses_tools import (
    ADDITIONAL_TOOLS,
    TOOL_HOLDERS,
    Tools,
    allowed_tools_from_responses,
    with_new_tools,
)
from dsh_core.frontends.gateway.protocols.request import (
    ClientRequest,
    content_key,
    openai_tools_and_choice,
)
from dsh_core.frontends.gateway.protocols.resent import earlier_work, kept, same_as_last
from dsh_core.model.errors import InputError
from dsh_core.model.incremental import identical_prefix
from dsh_core.model.jsonio import Json, load_json
from dsh_core.model.messages import Message, Text
from dsh_core.model.requests import ToolSchema

INSTRUCTIONS = {"instructions": True}
"""The `replay` of the text that came as `instructions`, and not as an item."""
_CODEX_HEADER = "x-codex-turn-metadata"
_SEALS_REASONING = re.compile(r"(?:^|/)(?:gpt-(?:[5-9]|\d\d)|o\d|codex)|claude", re.IGNORECASE)
_CACHE_SECONDS = {"30m": 1800.0, "12h": 43_200.0, "24h": 86_400.0}
_MODELS_OWN_ITEMS = (*PART_SEPARATORS, *CALL_FIELDS)
_NOT_CONTENT = ("id", "status", "prompt_cache_breakpoint")


class ResponsesRequest(ClientRequest):
    def __init__(self, body: Json, headers: Mapping[str, str], endpoint: str) -> None:
        self._items = items = input_items(body)
        grouping = _grouping(items)
        groups = grouping.groups
        kinds = grouping.kinds
        if (
            body.get("previous_response_id")
            or body.get("conversation")
            or "item_reference" in kinds
        ):
            raise InputError("the provider holds its history")
        if body.get("background"):
            raise InputError("the provider holds its reply")
        self._holds_tools = not kinds.isdisjoint(TOOL_HOLDERS)
        self.declared = declared_tools(body, items if self._holds_tools else ())
        self._groups = groups
        self.was_changed = False
        """The provider has been sent another history than the client's."""
        self.returns_history = endpoint == "compact"
        entries = earlier_work(items, "entries").each(_entry, groups)
        if instructions := body.get("instructions"):
            if not isinstance(instructions, str):
                raise InputError("its instructions are not text")
            prompt = Message((Text(instructions, INSTRUCTIONS),), role="system")
            entry = Entry("system", content_key("system", None, instructions), None, prompt)
            entries.insert(0, same_as_last(items, entry))
        last = groups[-1] if groups else Group("user", [])
        super().__init__(
            body,
            headers,
            entries,
            tuple(self.declared.schemas.values()),
            allowed_tools_from_responses(body.get("tool_choice")),
            wants_json=((body.get("text") or {}).get("format") or {}).get("type", "text") != "text",
            thinks=(body.get("reasoning") or {}).get("effort") != "none",
            # Many servers of this protocol seal nothing. Plugins learn the rest from the history.
            signs_reasoning=bool(_SEALS_REASONING.search(str(body.get("model")))),
            counts_tokens=endpoint == "input_tokens",
            asks_for_compaction=(
                self.returns_history or COMPACTION_TRIGGER in kinds or _codex_compacts(headers)
            ),
            is_paused=last.role == "assistant" and _is_paused(last.items[-1]),
        )

    @property
    def is_stored(self) -> bool:
        """The provider keeps the response, and a later request may go on from its id."""
        return self.body.get("store") is not False

    @property
    def is_from_codex(self) -> bool:
        return _CODEX_HEADER in self.headers

    @property
    def expects_seals(self) -> bool:
        """By the model's name or the history, reasoning will have `encrypted_content`."""
        return self.signs_reasoning or any(item.get("encrypted_content") for item in self._items)

    @property
    def has_unread_results(self) -> bool:
        others = (
            item
            for role, items in self._groups
            if role != "assistant"
            for item in (items[:-1] if role == "tool" else items)
        )
        return any("output" in item for item in others)

    @property
    def cache_seconds(self) -> float | None:
        options = self.body.get("prompt_cache_options")
        asked = options.get("ttl") if isinstance(options, dict) else None
        return _CACHE_SECONDS.get(str(asked or self.body.get("prompt_cache_retention")))

    @property
    def system_as_sent(self) -> list[Any]:
        return []

    def body_for(self, step: Step) -> Json:
        rows = list(step.outgoing)
        body = dict(self.body)
        if self.body.get("instructions"):
            at = next((at for at, row in enumerate(rows) if _is_instructions(row)), None)
            body["instructions"] = "" if at is None else rows.pop(at).message.text
        if self.returns_history:  # Its user messages come back, as the person's own words.
            rows = [row for row in rows if not row.message.plugin]
        body["input"] = self._input(rows)
        tools, choice = openai_tools_and_choice(self, step)
        body |= choice
        if tools != self.tools:
            body = self._with_tools(body, tools)
        if body["input"] == self._items:
            body["input"] = self.body["input"]
        else:
            self.was_changed = True
        return body

    def _input(self, rows: Sequence[Outgoing]) -> list[Json]:
        forms = self.declared.call_forms
        takes_unsealed = self.is_stored or not self.signs_reasoning
        items = earlier_work(self._items, "written").by_parts(
            [rows],
            lambda at: rows[at].message.role == "assistant" and rows[at - 1].entry is not None,
            lambda span: _written(rows[span], InputWriter(forms, takes_unsealed)),
            (forms, takes_unsealed),
        )
        if self.asks_for_compaction:
            items.sort(key=lambda item: item.get("type") == COMPACTION_TRIGGER)
        return items

    def _with_tools(self, body: Json, tools: Sequence[ToolSchema]) -> Json:
        """New ones go where the client has its own, since a server may not take both lists."""
        wanted = {tool.name: tool for tool in tools}
        new = [tool for tool in tools if tool.name not in self.declared.schemas]
        items = list(body["input"])
        for at, item in enumerate(items if self._holds_tools else ()):
            if item.get("type") in TOOL_HOLDERS and item.get("tools"):
                edited = self.declared.edited(item["tools"], wanted)
                if item["type"] == ADDITIONAL_TOOLS and not body.get("tools"):
                    edited = with_new_tools(edited, new)
                    new = []
                items[at] = item | {"tools": edited}
        listed = with_new_tools(self.declared.edited(body.get("tools") or [], wanted), new)
        if listed:
            return body | {"input": items, "tools": listed}
        unwanted = ("tools", "tool_choice") if body.get("tools") else ()
        return (other_fields(body, *unwanted) or {}) | {"input": items}


def input_items(body: Json) -> list[Json]:
    given = body.get("input") or []
    if isinstance(given, str):
        return [{"role": "user", "content": given}]
    if not isinstance(given, list):
        raise InputError("its input is neither text nor a list")
    return given


def declared_tools(body: Json, items: Sequence[Json]) -> Tools:
    holders = [item for item in items if item.get("type") in TOOL_HOLDERS]
    return Tools([body.get("tools"), *(item.get("tools") for item in holders)])


def _is_paused(last: Json) -> bool:
    """Clients ask again after a reply that broke off. A prefill is a message of their own."""
    return bool(last.get("id")) if type_of(last) == "message" else not is_plain_call(last)


def _is_instructions(row: Outgoing) -> bool:
    return row.entry is not None and isinstance(row.entry.source, Message)


def _grouping(items: list[Json]) -> Grouping:
    last: list[tuple[list[Json], Grouping]] = kept(items, "grouping", list)
    before, earlier = last[0] if last else ([], None)
    shared = identical_prefix(before, items)
    grouping = Grouping(items[shared:], earlier) if shared == len(before) else Grouping(items)
    last[:] = [(items, grouping)]
    return grouping


def _written(rows: Sequence[Outgoing], writer: InputWriter) -> list[Json]:
    kinds = set()
    for row in rows:
        theirs = row.entry.source.items if row.entry else ()
        is_reply = row.message.role == "assistant"
        if row.unchanged:
            writer.items += sendable_reply(theirs) if is_reply else theirs
            continue
        writer.add(row.message, theirs)
        if is_reply:
            # An item of the client's own that we do not know looks like a part of the reply.
            kinds |= {block.type for block in row.message.content}
            known = (*_MODELS_OWN_ITEMS, *kinds)
            writer.items += [item for item in theirs if type_of(item) not in known]
            kinds = set() if row.entry else kinds
    return writer.items


def _entry(group: Group) -> Entry:
    role, items = group
    last = items[-1]
    call_id = None
    if role == "assistant":
        text = "".join([text_of(item) for item in items if type_of(item) == "message"])
        key = reply_key(text, [call_of(item) for item in items if is_plain_call(item)])
    elif role == "tool":
        call_id = str(last.get("call_id") or "")
        key = content_key(role, call_id, _for_key(last.get("output")))
    elif type_of(last) == "message":
        key = content_key(role, None, _for_key(last.get("content")))
    else:
        key = content_key(role, None, _for_key([last]))
    # A client gets no sealed reasoning without the item that followed it.
    return Entry(role, key, call_id, group, message_from_group, thinking_withheld=True)


def _for_key(content: Any) -> Any:
    if isinstance(content, str):
        return content
    return [
        {"type": "text", "text": part["text"]}
        if is_text(part)
        else other_fields(part, *_NOT_CONTENT)
        for part in parts_of(content)
    ]


def _codex_compacts(headers: Mapping[str, str]) -> bool:
    with suppress(InputError, AttributeError):
        return bool(load_json(headers.get(_CODEX_HEADER, "{}")).get("request_kind") == "compaction")
    return False
