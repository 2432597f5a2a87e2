"""What in a request can show that it belongs to a session, as keys of the session index.

A name, or a word such as "summary", proves nothing. These do:

- something unguessable that the provider issued in the session: a call's id, or a signature;
- the same API key, system prompt and messages.
"""

import hashlib
import hmac
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Literal, NamedTuple

from dsh_core.engine import Entry, canonical, signatures_in
from dsh_core.frontends.gateway.protocols.request import ClientRequest
from dsh_core.model.messages import PROMPT_ROLES, Message

DSH_SESSION_HEADER = "x-deepseek-harness-session-id"
CLAUDE_CODE_SESSION_HEADER = "x-claude-code-session-id"
KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
_SESSION_HEADERS = (DSH_SESSION_HEADER, "x-session-id", CLAUDE_CODE_SESSION_HEADER)
_ID_WORDS = re.compile(r"call|tool|function|use|id", re.IGNORECASE)
_RANDOM_RUN = re.compile(r"[A-Za-z0-9]{8,}")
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
        self._tokens: dict[int, list[str]] = {}
        self.replies = [at for at, entry in enumerate(self._entries) if entry.role == "assistant"]
        """The position of each reply in the history."""
        self.account = self._keyed("account", query, [request.headers.get(h) for h in KEY_HEADERS])
        """Stands for the API key, and cannot confirm a guess at it without the store's salt."""
        name = session_name(request)
        self.name = self._keyed("name", name).hex()[:16] if name else None
        prompt = self._entries[: request.prompt_length]
        self.owner = chained(self.account, f"{self.name}{[entry.key for entry in prompt]}")
        """Stands for the API key, the session's name and the system prompt."""

    @property
    def whole_request(self) -> bytes:
        return self._chain[-1]

    def clues_from_the_end(self) -> Iterator[list[Clue]]:
        """For each reply in the history, the newest first, the keys to look it up by."""
        for number in reversed(range(len(self.replies))):
            at = self.replies[number]
            key = self._entries[at].key
            tokens = [self._token_clue(token, key) for token in self._tokens_at(at)]
            yield [*tokens, *self._text_clues(number, at, key)]

    def clues_for_new(self, reply: Message, key: str) -> list[Clue]:
        """The keys to file the reply to this request under. `key` is its entry's."""
        clues = [self._token_clue(token, key) for token in tokens_of(reply)[:1]]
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
        return list(accumulate((e.key for e in self._entries), chained, initial=self.owner))

    def _token_clue(self, token: str, key: str) -> Clue:
        return Clue(self._keyed("token", token, key), "token")

    def _text_clues(self, number: int, at: int, key: str) -> list[Clue]:
        """For the reply that is `number` among the replies, and `at` in the history."""
        start = self.replies[number - 1] + 1 if number else 0
        # Passing notes come last, so the first message since the reply before is none.
        inputs = (e.key for e in self._entries[start:at] if e.role not in PROMPT_ROLES)
        exchange = f"{next(inputs, '')}{key}"
        clues = [Clue(chained(self._chain[at], key), "history")]
        earlier = reversed(self.replies[max(number - _REPLIES_BACK_TO_A_TOKEN, 0) : number])
        if tokens := next(filter(None, map(self._tokens_at, earlier)), None):
            clues.append(Clue(self._keyed("after", tokens[0], exchange), "token"))
        return [*clues, Clue(chained(self.owner, exchange), "last-exchange")]

    def _tokens_at(self, at: int) -> list[str]:
        if at not in self._tokens:
            self._tokens[at] = tokens_of(self._entries[at].message)
        return self._tokens[at]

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
        kinds = [(char.isdigit(), char.isupper()) for char in run]
        if sum(left != right for left, right in pairwise(kinds)) >= 3 and len(set(run)) >= 6:
            return True
    return False


def session_name(request: ClientRequest) -> str | None:
    headers = request.headers
    for header in _SESSION_HEADERS:
        if name := headers.get(header):
            return name + headers.get("x-claude-code-agent-id", "")
    # Claude Code writes `…_session_<id>` or JSON with a `session_id`. A bare user id is no session.
    metadata = request.body.get("metadata")
    user = metadata.get("user_id") if isinstance(metadata, dict) else None
    return user if isinstance(user, str) and "session_" in user else None


def is_distinctive(entries: Sequence[Entry]) -> bool:
    """Whether the model wrote more of a history than a greeting, which any client may supply."""
    replies = [entry for entry in entries if entry.role == "assistant"]
    only = replies[0].message if len(replies) == 1 else None
    return len(replies) > 1 or bool(only and (only.tool_calls or len(only.text) >= 80))


def _random_call_ids(reply: Message) -> list[str]:
    return [call.id for call in reply.tool_calls if is_random(call.id, call.name)]


def chained(key: bytes, entry_key: str) -> bytes:
    return hashlib.sha256(key + entry_key.encode()).digest()
