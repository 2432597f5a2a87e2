"""What a hook may read and keep."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeVar

from dsh_core.api.bill import Bill
from dsh_core.api.words import Language
from dsh_core.model.history import History
from dsh_core.model.model_info import ModelInfo
from dsh_core.model.phrase import Phrase
from dsh_core.model.requests import Route

SettingsT = TypeVar("SettingsT", covariant=True)
StateT = TypeVar("StateT", covariant=True)


class Records(Protocol):
    """A plugin's append-only lists of JSON values, for what grows with the session."""

    def append(self, kind: str, value: Any) -> None:
        """Add a value to the list named `kind`."""

    def read(self, kind: str) -> Sequence[Any]:
        """The list's values, oldest first, with those from this hook. Do not change them."""


class Files(Protocol):
    """Plain files that belong to one plugin in one session."""

    @property
    def on_disk(self) -> bool:
        """False in a session that is not stored: its files last only as long as it does."""

    @property
    def is_local(self) -> bool:
        """False where the client may be on another machine, so that a reply must name no path."""

    def folder(self, setting: str | None) -> Path:
        """Where a folder setting points: under the session's directory, else in the home.

        None always means the home, which keeps the file out of the user's project.
        """

    def write(self, folder: str | None, name: str, text: str) -> Path:
        """Make `text` durable as the file `name`, or raise `OSError`.

        Name files by their content: another text under the same name is never overwritten.
        """

    def read(self, path: Path | str) -> str:
        """A file that `write` returned in this session. Any other path raises `OSError`."""


class Context(Protocol[SettingsT, StateT]):
    """One plugin's view of one session.

    Changes to `state` and `records`, reports and returned effects take hold together when the
    hook returns, or for stages when the reply ends. If the plugin raises, none of them does.
    """

    @property
    def settings(self) -> SettingsT:
        """The plugin's settings, as they were when the step began."""

    @property
    def state(self) -> StateT:
        """A small working copy to change in place. It survives a restart."""

    @property
    def cache(self) -> dict[str, Any]:
        """A dict for what can be rebuilt. A restart, a fork or a fault empties it."""

    @property
    def records(self) -> Records:
        """The plugin's append-only lists, for what grows with the session."""

    @property
    def files(self) -> Files:
        """The plugin's own files in this session."""

    @property
    def session(self) -> History:
        """The session's events and messages, to read."""

    @property
    def route(self) -> Route | None:
        """The newest step's route."""

    @property
    def model(self) -> ModelInfo:
        """The window, prices and cache rules of `route`, as far as they are known."""

    @property
    def bill(self) -> Bill:
        """What the session has cost so far. It reads the whole session, so do not ask each step."""

    @property
    def now(self) -> float:
        """Seconds since the epoch. In a replay, the recording's clock."""

    @property
    def language(self) -> Language:
        """The language to use in words that are meant for people."""

    @property
    def frontend(self) -> str:
        """Where the plugin runs, such as `dsh`, `gateway` or `replay`."""

    def save_history(self) -> None:
        """Write the session's events to the store now, or raise `OSError`.

        Call it before you shorten a message. In a session that is not stored it does nothing.
        """

    def keep_edits(self, message_ids: Iterable[str]) -> None:
        """In `llm_request`: these tool results are shortened for good, as this request has them.

        DSH compacts by the size of its own log, so there they replace the logged ones from the
        next step on, also once the plugin is removed. `session.original` still gives the full
        message. Elsewhere it does nothing.
        """

    def report(self, kind: str, text: str | Phrase, /, **data: Any) -> None:
        """Tell people what happened, in the session's page and in `replay`.

        Use `repair` for a changed reply, `warning` for what needs attention, or a word of your
        own. `brief=True` also puts a few words under the turn in DSH; repairs and warnings always
        show there. Pass `Words.fill(...)` as `text`, and the line follows its reader's language.
        """
