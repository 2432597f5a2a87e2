"""The session's side of one client request. Everything here may block, so it runs in a thread."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from dsh_core.frontends.gateway.chat import Chat, Item, digest
from dsh_core.frontends.gateway.compaction import apply_change, find_change, shared_start
from dsh_core.frontends.gateway.identity import Identity, next_key
from dsh_core.frontends.gateway.layout import (
    AMENDS,
    CLIENT,
    STORED,
    end_of,
    labelled,
    slots_of,
    splice,
)
from dsh_core.frontends.gateway.ledger import LINK_FORMAT, Ledger, Link
from dsh_core.model.events import Activity
from dsh_core.model.jsonio import dump_json
from dsh_core.model.messages import Message, Text, ToolCall
from dsh_core.model.requests import Request, Route, ToolSchema
from dsh_core.runtime.sessions.conversation import Conversation
from dsh_core.runtime.sessions.memory import Snapshot
from dsh_core.runtime.sessions.session import Session
from dsh_core.runtime.steps.pipeline import Pipeline

RETRY_SECONDS = 300
"""Later than this, the same opening request is another conversation's and not a retry."""


class Round(NamedTuple):
    """One request to the upstream."""

    body: bytes | None
    """None if the client's own will do."""
    pipeline: Pipeline | None
    """None for a side request, whose reply passes through."""
    own_tools: frozenset[str] = frozenset()
    one_text: bool = False
    """The client must get the text of the last round alone."""


class Turn:
    session: Session

    def __init__(self, ledger: Ledger, chat: Chat, identity: Identity, route: Route) -> None:
        self.activities: list[Activity] = []
        self.unrecorded = False
        """The plugins have acted on a reply that the client will never get."""
        self._ledger, self._chat, self._identity, self._route = ledger, chat, identity, route
        self._links: dict[bytes, Link] = {}
        self._replied = False
        self._stop_listening: Callable[[], None] | None = None

    def begin(self) -> Round:
        """Bring a session up to the client's history, and begin a step."""
        link, seen = self._resume()
        items = self._chat.items
        self.session.refresh(self._route)
        self._add(seen, known=bool(self.session.history.events))
        retried = link and seen == len(items) and link.settings
        if retried or self._chat.is_paused:  # The step is under way, and nothing may be injected.
            messages = tuple(self.session.history.messages)
            return self._round(self.session.rewrite(self._request(messages)))
        first = self.next_round()
        self._link(self._identity.keys[-1], len(items), self._settings())
        return first

    def begin_aside(self, prefilled: bool) -> Round:
        """For a summary or a prefilled reply: the history as the model knows it, and no step."""
        chat, identity = self._chat, self._identity
        head = identity.head_key and self._ledger.get(identity.head_key)
        link = head or next(self._ledger.matches(identity), None)
        if not link or not (session := self._ledger.resume(link.mark)):
            return Round(self._body(chat.items, [], False), None)
        self._take(session)
        known = session.history.messages
        slots = slots_of(known)
        seen = shared_start(known, slots, chat.items)
        messages = known[: end_of(known, slots, seen)]
        for slot, item in zip(slots[:seen], chat.items, strict=False):
            if slot.digest != item.digest:
                messages[slot.at] = self._client_message(item, -slot.at)
        messages += [self._client_message(item, at) for at, item in enumerate(chat.items[seen:])]
        request = session.rewrite(replace(self._request(tuple(messages)), purpose="compaction"))
        items = splice(chat, messages, request.messages)
        # The reply passes through, so a call of ours would reach the client. A summary has none.
        return Round(self._body(items, [] if prefilled else self._own_tools(), False), None)

    def next_round(self, last: bool = False) -> Round:
        chat = self._chat
        request = Conversation(self.session).request(
            self._route,
            [*chat.tools, *self._own_tools()],
            allowed_tools=frozenset() if last else chat.allowed_tools,
            signs_reasoning=chat.signs_reasoning,
            wants_json=chat.wants_json,
            instructions=chat.instructions,
        )
        return self._round(request, last)

    def add_hidden(self, reply: Message, own_calls: Sequence[ToolCall]) -> None:
        """A reply after which the gateway asks again."""
        Conversation(self.session).add(reply)
        self._run(own_calls)

    def add_last(
        self, reply: Message, own_calls: Sequence[ToolCall], shown: str, as_sent: bool
    ) -> None:
        """The reply that ends the response, which the client will send back as `shown`."""
        seq = self.session.history.next_seq
        Conversation(self.session).add(labelled(reply, CLIENT if as_sent else STORED, seq, [shown]))
        self._run(own_calls)

    def end_turn(self, reason: str) -> list[Message]:
        """Returns notices for the person."""
        return Conversation(self.session).end_turn(reason)

    def commit(self, shown: str, notices: Sequence[Message]) -> None:
        for notice in notices:
            seq = self.session.history.next_seq
            Conversation(self.session).add(labelled(notice, AMENDS, seq, [shown]))
        self._replied = True
        self._link(next_key(self._identity.keys[-1], shown), len(self._chat.items) + 1)
        self.close()

    def close(self) -> None:
        """Store what has happened, and give the session back."""
        if stop_listening := self._stop_listening:
            self._stop_listening = None
            if self.unrecorded:  # Leave the link's mark, so that a retry forks from it.
                Conversation(self.session).end_step()
            self._ledger.save(self.session, self._links)
            stop_listening()
            self._ledger.release(self.session)

    @property
    def is_open(self) -> bool:
        return self._stop_listening is not None

    def continued_from(self, mark: Snapshot) -> "Turn":
        """A turn on a fork, for when this one is stuck in a plugin."""
        turn = Turn(self._ledger, self._chat, self._identity, self._route)
        turn.activities, turn._links, turn._replied = self.activities, self._links, self._replied
        self.session.save()
        turn._take(self._ledger.fork(mark))
        return turn

    def _resume(self) -> tuple[Link | None, int]:
        """Take the session that has seen most of the history. Returns how many items that is."""
        ledger, identity, items = self._ledger, self._identity, self._chat.items
        head = identity.head_key and ledger.get(identity.head_key)
        replies = (at + 1 for at, item in enumerate(items) if item.role == "assistant")
        answered = max(replies, default=0)
        for link in ledger.matches(identity):
            if link.items > answered and link.setup != identity.setup:
                continue  # Another conversation's request, which happens to say the same.
            if head and head != link and (seen := self._follow(head, link.items)) is not None:
                return None, seen
            head = None
            opening = not link.replied and not identity.head_key
            if opening and link.settings and link.items > answered and not self._is_recent(link):
                continue
            if session := ledger.resume(link.mark, inherit_settings=not opening):
                # A store that was pruned or damaged may no longer hold what the link says.
                known = [slot.digest for slot in slots_of(session.history.messages)]
                if known == [item.digest for item in items[: link.items]]:
                    self._take(session)
                    self._replied = link.replied
                    return link, link.items
                ledger.release(session)
        if head and (seen := self._follow(head, 0)) is not None:
            return None, seen
        self._take(ledger.begin())
        return None, 0

    def _follow(self, head: Link, matched: int) -> int | None:
        """Carry on a named session whose history was pruned or compacted, if this is one."""
        messages = self._ledger.messages_at(head.mark)
        change = find_change(messages, self._chat) if messages else None
        if not change or change.start < matched or change.covered <= matched:
            return None
        if not (session := self._ledger.resume(head.mark)):
            return None
        self._take(session)
        self._replied = head.replied
        session.refresh(self._route)
        apply_change(Conversation(session), self._chat, change)
        return change.covered

    def _is_recent(self, link: Link) -> bool:
        return time.time() - link.time < RETRY_SECONDS and link.settings == self._settings()

    def _take(self, session: Session) -> None:
        self.session = session
        self._stop_listening = session.listen(self.activities.append)

    def _add(self, seen: int, known: bool) -> None:
        """Hooks hear only of what follows the last reply, in a history that is new to us."""
        items, conversation = self._chat.items, Conversation(self.session)
        roles = list(enumerate(item.role for item in items))[seen:]
        live = seen if known else max((at + 1 for at, r in roles if r == "assistant"), default=0)
        last_words = max((at + 1 for at, role in roles if role != "user"), default=seen)
        for at in range(seen, len(items)):
            # Some clients end each request with a note that the next one no longer has.
            if at == last_words > seen:
                self._link(self._identity.keys[at], at)
            message = self._client_message(items[at], conversation.history.next_seq)
            conversation.add(message, past=at < live)

    def _client_message(self, item: Item, seq: int) -> Message:
        return labelled(self._chat.decode(item), CLIENT, seq, [item.digest])

    def _run(self, calls: Sequence[ToolCall]) -> None:
        for call in calls:
            text, failed = self.session.call_tool(call.name, call.arguments)
            result = Message((Text(text),), role="tool", tool_call_id=call.id, is_error=failed)
            Conversation(self.session).add(result)

    def _own_tools(self) -> list[ToolSchema]:
        taken = {tool.name for tool in self._chat.tools}
        return [tool for tool in self.session.tools() if tool.name not in taken] if taken else []

    def _request(self, messages: tuple[Message, ...]) -> Request:
        chat = self._chat
        return Request(
            self._route,
            messages,
            (*chat.tools, *self._own_tools()),
            chat.allowed_tools,
            signs_reasoning=chat.signs_reasoning,
            wants_json=chat.wants_json,
        )

    def _round(self, request: Request, last: bool = False) -> Round:
        tools = request.tools[len(self._chat.tools) :]
        items = splice(self._chat, self.session.history.messages, request.messages)
        names = frozenset(tool.name for tool in tools)
        body, one_text = self._body(items, tools, last), bool(tools) and self._chat.wants_json
        return Round(body, self.session.pipeline(request), names, one_text)

    def _body(self, items: list[Item], tools: Sequence[ToolSchema], last: bool) -> bytes | None:
        body = self._chat.rebuild(items, tools, last)
        return None if body == self._chat.body else dump_json(body)

    def _settings(self) -> str:
        values = self._ledger.host.resolve(provider=self._route.provider).values
        return digest(ascii(values).encode())

    def _link(self, key: bytes, items: int, settings: str | None = None) -> None:
        setup, head_key = self._identity.setup, self._identity.head_key
        mark = self.session.snapshot()
        link = Link(LINK_FORMAT, mark, items, setup, time.time(), self._replied, settings)
        for place in filter(None, (self._ledger.place(key, link), head_key)):
            self._links[place] = link
            self._ledger.remember(place, link)
