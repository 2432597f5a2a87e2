"""Reads a file of settings, ours or DSH's, up to a limit of size."""

from pathlib import Path

from dsh_core.model.errors import InputError

MAX_SETTINGS_BYTES = 1 << 20


def read_settings_bytes(path: Path) -> bytes:
    """The file's content; a missing file is an empty one."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_SETTINGS_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        return b""
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(data) > MAX_SETTINGS_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_SETTINGS_BYTES >> 20} MiB")
    return data
