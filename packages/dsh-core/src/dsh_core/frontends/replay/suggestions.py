"""The `config set` commands that apply what findings suggest."""

import os
import re
import shlex
from dataclasses import dataclass, field, replace
from typing import Any

from dsh_core.api.spec import Finding
from dsh_core.engine import Session
from dsh_core.model.jsonio import dump_json, load_json
from dsh_core.model.requests import NO_ROUTE

_PLAIN_WORD = re.compile(r"[\w./=-]+")


@dataclass(eq=False)
class Suggestion:
    key: str
    provider: str | None
    value: Any

    def command(self) -> str:
        value = self.value if isinstance(self.value, str) else dump_json(self.value).decode()
        scope = ["--provider", self.provider] if self.provider else []
        return command_line("config", "set", f"{self.key}={value}", *scope)


@dataclass
class Suggestions:
    """One per key and scope. Lists add up, so that no command undoes another."""

    _known: dict[tuple[str, str | None], Suggestion] = field(default_factory=dict)

    def add(self, session: Session, plugin: str, finding: Finding) -> list[Suggestion]:
        """Returns what the finding suggests and is not set yet. Of two values the first stays."""
        current = session.settings.values[plugin].model_dump(mode="json")
        added = []
        for written, value in load_json(dump_json(finding.suggest)).items():
            name = session.settings.field_named(plugin, written)
            if name is None or value == current[name]:
                continue
            # What was seen on one route is no reason to change a rule for all. A list, though,
            # names what it is for, and is kept whole in one place.
            scoped = session.settings.origins[plugin][name].startswith("provider:")
            route = session.info.route if scoped or not isinstance(value, list) else None
            key = session.settings.key_of(plugin, name)
            provider = route.provider if route and route.provider != NO_ROUTE.provider else None
            added.append(self.merge(Suggestion(key, provider, value)))
        return added

    def merge(self, new: Suggestion) -> Suggestion:
        """Returns the one that now stands for it."""
        known = self._known.setdefault((new.key, new.provider), replace(new))
        if isinstance(new.value, list) and isinstance(known.value, list):
            known.value = known.value + [item for item in new.value if item not in known.value]
        return known


def command_line(*arguments: str) -> str:
    """A `dsh-plugins` command to paste into a shell."""
    return " ".join(map(_quoted, ["dsh-plugins", *arguments]))


def _quoted(word: str) -> str:
    if os.name == "nt" and not _PLAIN_WORD.fullmatch(word):
        return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"  # For PowerShell.
    return shlex.quote(word)
