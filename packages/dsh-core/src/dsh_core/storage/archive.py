"""The plain files that plugins write."""

import errno
import hashlib
import os
import re
import tempfile
from pathlib import Path

from dsh_core.storage.database import as_key, from_key

PARTIAL_PREFIX = ".partial-"
"""Of a file that is being written. A kill can leave one behind."""
_FILE_NAME = re.compile(r"\w[\w.-]{0,199}", re.ASCII)


def private_folder(home: Path, family: str) -> Path:
    """Where a session without a workspace keeps its files. The id never chooses the path."""
    return home / "files" / hashlib.sha256(as_key(family)).hexdigest()[:24]


class Archive:
    """One session's files, under its workspace if it has one, else in a private folder."""

    def __init__(self, private: Path, workspace: Path | None) -> None:
        self.private = private
        self.workspace = workspace

    def folder(self, setting: str | None) -> Path:
        if setting is None:
            return self.private
        if self.workspace is not None:
            return self.workspace / Path(setting).expanduser()
        name = Path(setting).name
        return self.private if name == ".." else self.private / name

    def write(self, setting: str | None, name: str, text: str) -> Path:
        if not _FILE_NAME.fullmatch(name):
            raise OSError(errno.EINVAL, "not a plain file name", name)
        path = self.folder(setting) / name
        self._store(path, text)
        return path

    def read(self, path: Path) -> str:
        if path.is_symlink():
            raise OSError(errno.ELOOP, "the archive was replaced by a link", str(path))
        try:
            return from_key(path.read_bytes())
        except UnicodeDecodeError:
            raise OSError(errno.EILSEQ, "the archive is no longer UTF-8", str(path)) from None

    def _store(self, path: Path, text: str) -> None:
        if os.path.lexists(path):
            if self.read(path) != text:
                raise FileExistsError(errno.EEXIST, "another text has this name", str(path))
            return
        self._make_folder(path.parent)
        handle, temporary = tempfile.mkstemp(dir=path.parent, prefix=PARTIAL_PREFIX)
        try:
            with os.fdopen(handle, "wb") as file:
                file.write(as_key(text))
                file.flush()
                os.fsync(handle)
            Path(temporary).replace(path)
        finally:
            Path(temporary).unlink(missing_ok=True)
        _sync_folder(path.parent)

    def _make_folder(self, folder: Path) -> None:
        workspace = None if folder.is_relative_to(self.private) else self.workspace
        if workspace is not None and folder.is_relative_to(workspace):
            if not workspace.is_dir():
                raise FileNotFoundError(errno.ENOENT, "the project folder is gone", str(workspace))
            # A cloned project could otherwise send transcripts anywhere through a link.
            inside = folder.resolve().is_relative_to(workspace.resolve())
            if not inside and ".." not in folder.parts:
                raise PermissionError(errno.EACCES, "a link leads out of the project", str(folder))
        for path in (*reversed(folder.parents), folder):
            made = not path.exists()
            if made:
                path.mkdir(mode=0o700, exist_ok=True)
                _sync_folder(path.parent)
            # Never in a folder with the user's own files, which it would hide from git.
            if workspace is not None and (made or (workspace in path.parents and _is_bare(path))):
                (path / ".gitignore").write_bytes(b"*\n")


class ScratchArchive(Archive):
    """For sessions that are not stored: the same paths, and nothing on disk."""

    def __init__(self, private: Path) -> None:
        super().__init__(private, None)
        self._texts: dict[Path, str] = {}

    def read(self, path: Path) -> str:
        if path not in self._texts:
            raise FileNotFoundError(errno.ENOENT, "no such archive", str(path))
        return self._texts[path]

    def _store(self, path: Path, text: str) -> None:
        if self._texts.setdefault(path, text) != text:
            raise FileExistsError(errno.EEXIST, "another text has this name", str(path))


def _is_bare(folder: Path) -> bool:
    """Empty, or as a crash left it before its .gitignore was written."""
    with os.scandir(folder) as entries:
        return all(e.name == ".gitignore" and not e.stat().st_size for e in entries)


def _sync_folder(folder: Path) -> None:
    """Make a new name durable. Windows cannot open a folder."""
    if os.name == "posix":
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
