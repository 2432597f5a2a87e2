"""What each client's module is given, and what it answers."""

import re
import shutil
import ssl
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile

from dsh_core.frontends.gateway.launcher.addresses import Addresses
from dsh_core.model.errors import InputError

ASKING_SECONDS = 60
PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy")
CERTIFICATE_VARIABLES = ("NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE", "REQUESTS_CA_BUNDLE")


@dataclass(frozen=True)
class Command:
    """The user's command."""

    program: str
    """Its full path."""
    arguments: Sequence[str]
    addresses: Addresses
    scratch: Path
    """A private folder that lasts as long as the run."""

    @property
    def options(self) -> Sequence[str]:
        """The arguments before any `--`."""
        arguments = self.arguments
        return arguments[: arguments.index("--")] if "--" in arguments else arguments

    def has(self, *names: str) -> bool:
        return any(name in self.options for name in names)

    def find(self, *names: str) -> list[tuple[int, str]]:
        """Each value of an option, with the position after it."""
        found = []
        options = self.options
        for at, argument in enumerate(options):
            name, equals, value = argument.partition("=")
            if argument in names and at + 1 < len(options):
                found.append((at + 2, options[at + 1]))
            elif equals and name in names:
                found.append((at + 1, value))
        return found

    def value(self, *names: str) -> str | None:
        """The last value of an option."""
        found = self.find(*names)
        return found[-1][1] if found else None

    def ask(self, *arguments: str, text: str = "", cwd: Path | None = None) -> "Answer":
        """Run the client with other arguments, to learn how it is set up."""
        # A file, since some clients exit before a pipe has taken a long output.
        with TemporaryFile("w+", encoding="utf-8", errors="replace") as output:
            try:
                done = subprocess.run(
                    [self.program, *arguments],
                    input=text.encode(),
                    stdout=output,
                    stderr=subprocess.PIPE,
                    cwd=cwd,
                    timeout=ASKING_SECONDS,
                    check=False,
                )
            except subprocess.TimeoutExpired:
                raise self.cannot(f"`{' '.join(arguments)}` gave no answer") from None
            output.seek(0)
            return Answer(output.read(), done.stderr.decode(errors="replace"))

    def is_older_than(self, *version: int) -> bool:
        """A client that names no release, or 0.0 as one built from source does, counts as new."""
        answer = self.ask("--version")
        found = re.search(r"(?m)^(?:\S+ )?(\d+)\.(\d+)\.\d", f"{answer.output}\n{answer.errors}")
        return bool(found and (0, 0) < tuple(map(int, found.groups())) < version)

    def cannot(self, reason: str) -> InputError:
        return InputError(f"{Path(self.program).stem} cannot run behind the gateway: {reason}")


@dataclass(frozen=True)
class Answer:
    output: str
    errors: str


@dataclass(frozen=True)
class Launch:
    """How to start the client."""

    arguments: Sequence[str]
    variables: dict[str, str] = field(default_factory=dict)
    """What is added to its environment."""
    agent: str = ""
    """Its name for the panel, if its requests carry only that of a library."""
    cwd: str | None = None
    """Its project. The known agents may move to another, and name theirs in their prompts."""


def find_program(name: str) -> str | None:
    found = shutil.which(name)
    return found and str(Path(found).absolute())


def clients_trust(environment: Mapping[str, str]) -> ssl.SSLContext | None:
    """The system's certificates with those that the client was given, if it was given any."""
    files = list(filter(None, map(environment.get, CERTIFICATE_VARIABLES)))
    if not files:
        return None
    trust = ssl.create_default_context()
    for file in files:
        with suppress(OSError):  # The client says so itself, if the variable is meant for it.
            trust.load_verify_locations(file)
    return trust


def past_any_proxy(environment: Mapping[str, str]) -> dict[str, str]:
    """The variables that keep a client from sending its requests for the gateway to a proxy."""
    if not any(name.lower() in PROXY_VARIABLES and value for name, value in environment.items()):
        return {}
    listed = environment.get("no_proxy") or environment.get("NO_PROXY")
    if listed == "*":
        return {}
    return dict.fromkeys(("NO_PROXY", "no_proxy"), f"{listed},127.0.0.1" if listed else "127.0.0.1")
