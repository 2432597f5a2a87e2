"""Who may use the panel: whoever has this launch's token, or this user with an earlier one.

A token has a lasting half, kept in the home, and a half made for the launch. The lasting half
alone proves little, since a bookmark gives it to whatever listens on the port while we do not. So
it counts only on a connection of our own user's, who could read the store anyway.
"""

import hashlib
import os
import secrets
import struct
import subprocess
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

from dsh_core.storage.database import as_key, create_private

KEY_NAME = "panel.key"
_LINUX_SOCKETS = Path("/proc/net/tcp")
_FIRST_PORT = 20_000
_PORTS = 10_000
"""Below the range from which systems pick ports by themselves."""

Address = tuple[str, int]


class Tokens:
    def __init__(self, home: Path) -> None:
        self._lasting = _lasting_half(home / KEY_NAME)
        self.current = f"{self._lasting}.{secrets.token_urlsafe(24)}"

    def is_current(self, token: str) -> bool:
        return secrets.compare_digest(as_key(token), as_key(self.current))

    def is_of_this_home(self, token: str) -> bool:
        return secrets.compare_digest(as_key(token.partition(".")[0]), as_key(self._lasting))


def usual_port(home: Path) -> int:
    """The same at every launch, so that a bookmark finds the panel again."""
    digest = hashlib.sha256(as_key(str(home))).digest()
    return _FIRST_PORT + int.from_bytes(digest[:4]) % _PORTS


def is_own_connection(client: Address, server: Address) -> bool:
    """Whether a program of this user's made the connection. False wherever that cannot be shown."""
    with suppress(OSError, subprocess.SubprocessError):
        if _LINUX_SOCKETS.exists():
            return _is_own_on_linux(client, server)
        if os.name == "posix":
            return _is_own_by_lsof(client, server)
    return False


def _lasting_half(path: Path) -> str:
    """Any bytes will do as the file's content. Without a file it lasts for this launch only."""
    key = secrets.token_bytes(32)
    with suppress(OSError):
        create_private(path)
        with path.open("r+b") as file:
            if kept := file.read(len(key)):
                key = kept
            else:
                file.write(key)
    return hashlib.sha256(key).hexdigest()[:32]


def _is_own_on_linux(client: Address, server: Address) -> bool:
    ends = [_as_linux_lists_it(client), _as_linux_lists_it(server)]
    table = _LINUX_SOCKETS.with_name("tcp6") if ":" in client[0] else _LINUX_SOCKETS
    rows = map(str.split, table.read_text().splitlines())
    # A socket that its program has closed has no inode, and may be listed as root's.
    return any(row[1:3] == ends and row[7] == str(os.getuid()) and row[9] != "0" for row in rows)


def _as_linux_lists_it(address: Address) -> str:
    host, port = address
    words = struct.iter_unpack("=I", ip_address(host).packed)
    return "".join(f"{word:08X}" for (word,) in words) + f":{port:04X}"


def _is_own_by_lsof(client: Address, server: Address) -> bool:
    command = ["lsof", "-nP", "-Fn", "-a", "-u", str(os.getuid()), f"-iTCP:{client[1]}"]
    listed = subprocess.run(command, capture_output=True, text=True, timeout=5, check=False)
    form = "n[{}]:{}->[{}]:{}" if ":" in client[0] else "n{}:{}->{}:{}"
    return form.format(*client, *server) in listed.stdout.splitlines()
