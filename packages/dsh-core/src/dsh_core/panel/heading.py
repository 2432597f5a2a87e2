"""How people know a session: its task, project, agent and name."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from datetime import date
from itertools import takewhile
from pathlib import PurePosixPath

from msgspec import Struct
from msgspec.structs import replace

from dsh_core.model.history import History
from dsh_core.model.messages import Message
from dsh_core.panel.figures import is_dated
from dsh_core.panel.tool_arguments import paths_in
from dsh_core.panel.withdrawn import withdrawn_seqs
from dsh_core.storage.sessions import SessionInfo

REPLAY = "replay"
"""The frontend whose sessions show what the plugins would have done."""
_TITLE_CHARS = 200
_WORDS_CHARS = 30_000
"""Of what the person wrote, and again of paths, with each word counted once."""
_PROJECT_SHARE = 0.8
_SOURCE_FOLDERS = frozenset({"src", "lib", "app", "cmd", "packages", "tests", "docs"})
_AGENT_NAMES = {
    "dsh": "DSH",
    "claude-cli": "Claude Code",
    "claude-code": "Claude Code",
    "codex": "Codex",
    "codex_cli_rs": "Codex",
    "codex_exec": "Codex",
}
# What clients put into the person's messages by themselves.
_CLIENTS_TEXT = re.compile(
    r"<(system-reminder|environment_context|user_instructions|INSTRUCTIONS|uploaded_files"
    r"|command-message|local-command-\w+|ide_\w+)>.*?(?:</\1>|\Z)"
    r"|^# AGENTS\.md instructions[^\n]*",
    re.DOTALL,
)
_MARKUP = re.compile(r"</?[a-z]+[-_][a-z_-]+>|^#+ ", re.MULTILINE)
_STATED_FOLDER = re.compile(
    r"(?:working directory(?: is)?:? |in the directory |<cwd>|AGENTS\.md instructions for )"
    r"((?:/|[a-z]:\\)(?:(?![.,;] )[^\n<]){1,200})",
    re.IGNORECASE,
)


class Heading(Struct, frozen=True, rename="camel"):
    id: str
    title: str
    agent: str
    route: str
    name: str
    project: str
    source: str
    parent: str | None
    is_replay: bool
    time: float
    """Of its newest message, in seconds, or else of its last save."""
    is_dated: bool = True
    """False for a recording without times."""
    last_request: str = ""
    """The person's newest message, which tells branches apart."""

    @property
    def day(self) -> str:
        return date.fromtimestamp(self.time).isoformat()


def bare_heading(info: SessionInfo, updated: float) -> Heading:
    """What is known without reading the session's events."""
    agent = info.agent or info.frontend
    return Heading(
        id=info.header.id,
        title=info.title,
        agent=_AGENT_NAMES.get(agent, agent),
        route=str(info.route or ""),
        name=info.name,
        project=info.header.cwd or "",
        source=info.source,
        parent=info.header.parent,
        is_replay=info.frontend == REPLAY,
        time=updated,
    )


def read_heading(info: SessionInfo, history: History, updated: float) -> tuple[Heading, str]:
    """The heading, and the words of the task and the paths that it touched."""
    withdrawn = withdrawn_seqs(history)
    events = [event for event in history.events if event.message and event.seq not in withdrawn]
    messages = [event.message for event in events if event.message]
    requests = [text for message in messages if (text := _persons_words(message))]
    paths = [path for m in messages for call in m.tool_calls for path in paths_in(call)]
    newest = events[-1].time / 1000 if events else updated
    bare = bare_heading(info, updated)
    heading = replace(
        bare,
        title=as_title(requests[0]) if requests else "" if withdrawn else bare.title,
        name=_given_name(history) or bare.name,
        project=bare.project or _stated_folder(messages) or _usual_folder(paths),
        time=newest if is_dated(newest) else updated,
        is_dated=is_dated(newest),
        last_request=as_title(requests[-1]) if requests else "",
    )
    return heading, f"{_distinct_words(requests)} {_distinct_words(paths)}"


def folded(text: str) -> str:
    """The form in which texts are compared with a query: one case, and one width."""
    return unicodedata.normalize("NFKC", text).casefold()


def as_title(text: str, limit: int = _TITLE_CHARS) -> str:
    """Its start, cut between words where it has spaces."""
    if len(text) <= limit:
        return text
    space = text.rfind(" ", limit // 2, limit)
    return text[: space if space > 0 else limit] + "…"


def _persons_words(message: Message) -> str:
    if message.source_kind != "user":
        return ""
    return " ".join(_MARKUP.sub(" ", _CLIENTS_TEXT.sub(" ", message.text)).split())


def _given_name(history: History) -> str:
    """The title in DSH's list, unless that only repeats the start of the task."""
    for event in reversed(history.events):
        if event.type == "session/title":
            is_fallback = event.data.get("source") == {"kind": "fallback"}
            return "" if is_fallback else as_title(str(event.data.get("title") or ""))
    return ""


def _stated_folder(messages: Sequence[Message]) -> str:
    """Behind the gateway, only the client's prompt says where it runs."""
    for message in takewhile(lambda message: message.role != "assistant", messages):
        if found := _STATED_FOLDER.search(message.text):
            return found[1].strip().removesuffix(".")
    return ""


def _usual_folder(paths: Sequence[str]) -> str:
    """The deepest folder that holds most of the paths, short of a folder such as `src`."""
    absolute = [PurePosixPath(path) for path in paths[:500] if path.startswith("/")]
    counts = Counter(folder for path in absolute for folder in path.parents)
    usual = [
        folder
        for folder, count in counts.items()
        if count >= _PROJECT_SHARE * len(absolute)
        and folder.name
        and _SOURCE_FOLDERS.isdisjoint(folder.parts[3:])
    ]
    return str(max(usual, key=lambda folder: len(folder.parts), default=""))


def _distinct_words(texts: Sequence[str]) -> str:
    words = dict.fromkeys(word for text in texts for word in text.split())
    return folded(" ".join(words)[:_WORDS_CHARS])
