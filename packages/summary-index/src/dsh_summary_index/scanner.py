"""Extracts the literals of each message, once."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from dsh_core import SECRET_MASK, Event, History, Message, find_secrets, is_secret_token
from dsh_summary_index.entries import IndexContext
from dsh_summary_index.literals import Extractor, has_extension
from dsh_summary_index.texts import TOOL_PREFIX, argument_values, readable_text

_COMMAND_KEYS = ("command", "cmd")
_COMMAND = re.compile(r"[\w./-]++(?: [\w./&|>*+,-]++){1,12}", re.ASCII)
_COMMAND_CHARS = 80
_RECENT_MESSAGES = 20
"""If one of these was shortened, it most likely lost only noise and repeats, and no name."""
_MAY_TAKE_PASSWORD = re.compile(r" -[apPuw]|login|auth|pass")
_MAY_NAME_SECRET = re.compile(r"token|secret|key|pass|pw|auth|cookie|credential", re.IGNORECASE)
_PARTS = re.compile(r"\w+"), re.compile(r"[^\s/\\?&=:@]+")


class Scan(NamedTuple):
    text: tuple[str, ...]
    """Literals of the text. Reasoning is left out: it is full of guesses."""
    calls: tuple[str, ...]
    """Literals of the tool calls' arguments."""
    files: tuple[str, ...]
    """Arguments that are a file's path."""
    commands: tuple[str, ...]
    sampled: bool
    """Only parts of it were read."""


class Scanner:
    def __init__(self, max_chars: int) -> None:
        self.max_chars = max_chars
        self._extractor = Extractor()
        self._scans: dict[int, Scan] = {}
        self._secrets: set[str] = set()

    @staticmethod
    def of(ctx: IndexContext) -> "Scanner":
        scanner: Scanner | None = ctx.cache.get("scanner")
        if scanner is None or scanner.max_chars != ctx.settings.max_event_chars:
            scanner = ctx.cache["scanner"] = Scanner(ctx.settings.max_event_chars)
        return scanner

    def scan(self, event: Event) -> Scan:
        if (scan := self._scans.get(event.seq)) is None:
            assert event.message is not None
            scan = self._scans[event.seq] = self._scan(event.message)
        return scan

    def visible(self, history: History) -> set[str]:
        """The literals that the model can still read."""
        found: set[str] = set()
        recent = set(history.surface[-_RECENT_MESSAGES:])
        for seq, message in zip(history.surface, history.messages, strict=True):
            if event := history.event(seq):
                scan = self.scan(event)
                found.update(scan.calls, scan.commands)
                if seq in recent or message.id not in history.shortened:
                    found.update(scan.text)
        return found

    def is_secret(self, literal: str) -> bool:
        """Whether any message so far marked it, or a part of it, as a credential."""
        if not self._secrets or literal in self._secrets:
            return bool(self._secrets)
        return not all(self._secrets.isdisjoint(part.findall(literal)) for part in _PARTS)

    def _scan(self, message: Message) -> Scan:
        text = readable_text(message)
        calls = [call for call in message.tool_calls if not call.name.startswith(TOOL_PREFIX)]
        values = [pair for call in calls for pair in argument_values(call)]
        arguments = "\n".join(self._without_key(key, value) for key, value in _named(values))
        in_calls = self._find(arguments, prose=False)
        return Scan(
            tuple(self._find(text, prose=message.role != "tool")),
            tuple(in_calls),
            tuple(value for _, value in values if value in in_calls and has_extension(value)),
            tuple(value for key, value in values if key in _COMMAND_KEYS and _is_plain(value)),
            max(len(text), len(arguments)) > self.max_chars,
        )

    def _without_key(self, key: str, value: str) -> str:
        """Keys belong to a tool's schema and are no literals, but one may mark a secret."""
        label = f'{key}="'
        if _MAY_NAME_SECRET.search(key):
            spans = find_secrets(label + value, labelled_only=True)
            if any(start == len(label) for start, _ in spans):
                self._note_secret(value)
                return SECRET_MASK
        return value

    def _find(self, text: str, prose: bool) -> set[str]:
        if not text:
            return set()
        text = self._without_secrets(text)
        if len(text) > self.max_chars:
            text = _sample(text, self.max_chars)
        found = self._extractor.find(text, prose=prose)
        if "\n+++ b/" in text:  # A diff puts a/ and b/ before its paths.
            return {name[2:] if name.startswith(("a/", "b/")) else name for name in found}
        return found

    def _without_secrets(self, text: str) -> str:
        """Only labelled ones: the extractor tells a token by its form, in far fewer words."""
        pieces = []
        done = 0
        for start, end in find_secrets(text, labelled_only=True):
            self._note_secret(text[start:end])
            pieces += [text[done:start], SECRET_MASK]
            done = end
        return "".join(pieces) + text[done:]

    def _note_secret(self, secret: str) -> None:
        self._secrets.update(self._extractor.find(secret))
        # A test's password, such as "admin", must not take every path with that word off the card.
        if len(secret) >= 6 and not (secret.isalpha() and secret.islower()):
            self._secrets.add(secret)


def _named(values: list[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """In a pair such as `{"name": "DB_PASSWORD", "value": …}`, the name is the value's key."""
    name = ""
    for key, value in values:
        yield name if key == "value" else key, value
        name = value if key in ("name", "key") else ""


def _is_plain(command: str) -> bool:
    """Short, and with no place where a credential could hide unlabelled."""
    if len(command) > _COMMAND_CHARS or not _COMMAND.fullmatch(command):
        return False
    return not (_MAY_TAKE_PASSWORD.search(command) or is_secret_token(command))


def _sample(text: str, limit: int) -> str:
    """45% from the start, 20% from the middle and 35% from the end, less the words cut in two."""
    middle = (len(text) - limit // 5) // 2
    parts = [
        text[: limit * 45 // 100].rsplit(None, 1)[:-1],
        "".join(text[middle : middle + limit // 5].split(None, 1)[1:]).rsplit(None, 1)[:-1],
        text[-(limit * 35 // 100) :].split(None, 1)[1:],
    ]
    return "\n".join(piece for part in parts for piece in part)
