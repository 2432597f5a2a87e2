"""What in a request can show that it belongs to a session, as keys of the session index.

A name, or a word such as "summary", proves nothing. These do:

- something unguessable that the provider issued in the session: a call's id, or a signature;
- the same API key, system prompt and messages.
"""

import hashlib
import hmac
import re
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from itertools import accumulate
from typing import Literal, NamedTuple

from dsh_core.engine import Entry, canonical, signatures_in
from dsh_core.frontends.gateway.protocols.request import ClientRequest
from dsh_core.model.messages import PROMPT_ROLES, Message

DSH_SESSION_HEADER = "x-deepseek-harness-session-id"
CLAUDE_CODE_SESSION_HEADER = "x-claude-code-session-id"
_CODEX_THREAD_HEADER = "thread-id"
KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
_SESSION_HEADERS = (
    DSH_SESSION_HEADER,
    "x-session-id",
    CLAUDE_CODE_SESSION_HEADER,
    _CODEX_THREAD_HEADER,
)
_ID_WORDS = re.compile(r"call|tool|function|use|id", re.IGNORECASE)
_RANDOM_RUN = re.compile(r"[A-Za-z0-9]{8,}")
_CHARS_OF_A_KIND = re.compile(r"[0-9]+|[A-Z]+|[a-z]+")
_FEWEST_SIGNATURE_CHARS = 24
_REPLIES_BACK_TO_A_TOKEN = 50


class Clue(NamedTuple):
    key: bytes
    kind: Literal["token", "history", "last-exchange"]
    """`last-exchange` is for a history that lost something, and the rest must bear it out."""


class Evidence:
    """`query` is the URL's, since some providers take the API key there."""

    def __init__(self, request: ClientRequest, query: str, salt: bytes) -> None:
        self._salt = salt
        self._entries = request.entries
        self._tokens_at = cache(lambda at: tokens_of(request.entries[at].message))
        self.replies = [at for at, entry in enumerate(self._entries) if entry.role == "assistant"]
        """The position of each reply in the history."""
        self.account = self._keyed("account", query, [request.headers.get(h) for h in KEY_HEADERS])
        """Stands for the API key, and cannot confirm a guess at it without the store's salt."""
        names = [session_name(request), request.end_user]
        self.name = self._keyed("name", names).hex()[:16] if any(names) else None
        """Stands for the session's name, and for the end user where the client names one."""
        prompt = [entry.key for entry in self._entries[: request.prompt_length]]
        self._owner = chained(self.account, f"{self.name}{prompt}")
        self.owner = self._owner.hex()[:16]
        """Stands for the API key, the name and the system prompt."""

    @property
    def newest_inputs(self) -> list[bytes]:
        """Keys for the last few messages that are no replies."""
        inputs = [entry for entry in self._entries[-8:] if entry.role in ("user", "tool")]
        return [chained(self.account, entry.key) for entry in inputs]

    def group_key(self, group: str, member: str | None = None) -> bytes:
        """A key in one of this API key's lists, or without `member` what they all begin with."""
        prefix = chained(self.account, group)[:16]
        return prefix if member is None else prefix + chained(b"", member)[:16]

    @property
    def whole_request(self) -> bytes:
        return self._chain[-1]

    def clues_from_the_end(self) -> Iterator[list[Clue]]:
        """The keys to look up the history's replies by, beginning with the newest reply's."""
        for number in reversed(range(len(self.replies))):
            at = self.replies[number]
            key = self._entries[at].key
            # Apart, since a token is nearly always found, and the rest hash the whole history.
            if tokens := self._tokens_at(at):
                yield [self._token_clue(token) for token in tokens]
            yield self._text_clues(number, at, key)

    def clues_for_new(self, reply: Message, key: str) -> list[Clue]:
        """The keys to file the reply to this request under. `key` is its entry's."""
        clues = [self._token_clue(token) for token in tokens_of(reply)[:1]]
        if _random_call_ids(reply):  # Clients drop thinking, and keep a call's id.
            return clues
        return [*clues, *self._text_clues(len(self.replies), len(self._entries), key)]

    def text_clues_for_new(self, key: str) -> list[Clue]:
        return self._text_clues(len(self.replies), len(self._entries), key)

    def holds_token_up_to(self, stop: int) -> bool:
        return any(self._tokens_at(at) for at in self.replies if at < stop)

    @cached_property
    def _chain(self) -> list[bytes]:
        """Entry N stands for the owner and the first N messages."""
        return list(accumulate((e.key for e in self._entries), chained, initial=self._owner))

    def _token_clue(self, token: str) -> Clue:
        return Clue(self._keyed("token", token), "token")

    def _text_clues(self, number: int, at: int, key: str) -> list[Clue]:
        """For the reply that is `number` among the replies, and `at` in the history."""
        start = self.replies[number - 1] + 1 if number else 0
        # Passing notes come last, so the first message since the reply before is none.
        inputs = (entry for entry in self._entries[start:at] if entry.role not in PROMPT_ROLES)
        first = next(inputs, Entry("user", ""))
        exchange = f"{first.key}{key}"
        clues = [Clue(chained(self._chain[at], key), "history")]
        earlier = reversed(self.replies[max(number - _REPLIES_BACK_TO_A_TOKEN, 0) : number])
        if tokens := next(filter(None, map(self._tokens_at, earlier)), None):
            # A result goes by its call, since the client may prune it.
            clues.append(
                Clue(self._keyed("after", tokens[0], first.call_id or first.key, key), "token")
            )
        return [*clues, Clue(chained(self._owner, exchange), "last-exchange")]

    def _keyed(self, *parts: object) -> bytes:
        return hmac.digest(self._salt, canonical(parts), "sha256")


def tokens_of(reply: Message) -> list[str]:
    """What a reply holds that nobody could have guessed."""
    signatures = [found for found in signatures_in(reply) if len(found) >= _FEWEST_SIGNATURE_CHARS]
    return [*_random_call_ids(reply)[:1], *signatures]


def is_random(call_id: str, tool: str) -> bool:
    """Not `call_0`, `functions.read:12` or a time, which another conversation may have too."""
    rest = _ID_WORDS.sub("_", call_id.replace(tool, "_") if len(tool) > 3 else call_id)
    for run in _RANDOM_RUN.findall(rest):
        if len(_CHARS_OF_A_KIND.findall(run)) >= 4 and len(set(run)) >= 6:
            return True
    return False


def header_name(headers: Mapping[str, str]) -> str:
    """The session's name, if a header gives one."""
    return next(filter(None, map(headers.get, _SESSION_HEADERS)), "")


def session_name(request: ClientRequest) -> str | None:
    if name := header_name(request.headers):
        return name + request.headers.get("x-claude-code-agent-id", "")
    # Claude Code writes `…_session_<id>` or JSON with a `session_id`. A bare user id is no session.
    metadata = request.body.get("metadata")
    user = metadata.get("user_id") if isinstance(metadata, dict) else None
    return user if isinstance(user, str) and "session_" in user else None


def _random_call_ids(reply: Message) -> list[str]:
    return [call.id for call in reply.tool_calls if is_random(call.id, call.name)]


def chained(key: bytes, entry_key: str) -> bytes:
    return hashlib.sha256(key + entry_key.encode()).digest()
