"""Adds a plugin row to one of DSH's patch files, or removes it, and touches no other byte.

PyYAML cannot write comments back, so it only says where things are, and the text is cut there.
"""

import json
import re
from pathlib import Path
from typing import Any

import yaml

from dsh_core.model.errors import InputError
from dsh_core.model.settings_bytes import read_settings_bytes

_MAX_NODES = 100_000
PATCH_NAME = "cordis.patch.yml"
_BOM = "\ufeff"


class PatchFile:
    """A missing file reads as an empty one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            text = read_settings_bytes(path).decode()
        except UnicodeDecodeError as error:
            raise InputError(f"{path}: byte {error.start} is not UTF-8; save as UTF-8") from None
        self._bom = _BOM if text.startswith(_BOM) else ""
        self._text = text.removeprefix(_BOM)
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self.patches = self._patches(self._text)
        """Scalars are left as text, so DSH's `!!js` expressions are never run."""

    @property
    def content(self) -> bytes:
        """Empty when nothing at all is left, and the file should go."""
        return (self._bom + self._text).encode() if self._text.strip() else b""

    def inserted(self, row_id: str) -> list[dict[str, Any]]:
        return [row for patch in self.patches for row in inserts(patch) if row.get("id") == row_id]

    def add(self, row_id: str, name: str) -> None:
        """The row goes first, so that any of the user's patches can configure it."""
        patch = f"insert: [{{id: {row_id}, name: {json.dumps(name, ensure_ascii=False)}}}]"
        text, root = self._text, self._root()
        if root is None:
            gap = self._newline if text and not text.endswith("\n") else ""
            at, new = len(text), f"{gap}- {patch}{self._newline}"
        elif root.flow_style:
            at = text.index("[", root.start_mark.index) + 1
            new = f"{{{patch}}}" + (", " if root.value else "")
        else:
            dash = _marks(text, yaml.BlockEntryToken)[0]
            at = self._above_comments(dash.index - dash.column)
            new = f"{' ' * dash.column}- {patch}{self._newline}"
        wanted = [{"insert": [{"id": row_id, "name": name}]}, *self.patches]
        self._commit(text[:at] + new + text[at:], wanted)

    def rename(self, row_id: str, name: str) -> None:
        """Point the row at another module, and keep whatever the user added to it."""
        patch, _, row = self._find(row_id)
        node = _field(_field(self._items()[patch], "insert").value[row], "name")
        wanted = self._patches(self._text)
        wanted[patch]["insert"][row]["name"] = name
        start, stop = (node.start_mark.index, node.end_mark.index) if node else (0, 0)
        new = json.dumps(name, ensure_ascii=False)
        if self._text[start:stop].endswith("\n"):  # A block scalar owns its line break.
            new += self._newline
        self._commit(self._text[:start] + new + self._text[stop:], wanted)

    def remove(self, row_id: str) -> None:
        while self.inserted(row_id):
            patch, siblings, row = self._find(row_id)
            wanted = self._patches(self._text)
            if siblings:
                del wanted[patch]["insert"][row]
                text = self._without(_field(self._items()[patch], "insert"), row)
            else:
                del wanted[patch]
                text = self._without(self._root(), patch)
            if not wanted and text.strip() and not _is_sequence(self._compose(text)):
                # DSH does not start if the file holds only comments.
                text += ("" if text.endswith("\n") else self._newline) + "[]" + self._newline
            self._commit(text, wanted)

    def _find(self, row_id: str) -> tuple[int, int, int]:
        """The patch that inserts the row, the number of other rows in it, and the row's place."""
        row = self.inserted(row_id)[0]
        patch = next(at for at, patch in enumerate(self.patches) if row in inserts(patch))
        rows = self.patches[patch]["insert"]
        return patch, len(rows) - 1, rows.index(row)

    def _without(self, sequence: Any, position: int) -> str:
        text, item = self._text, sequence.value[position]
        start, stop = item.start_mark.index, _end(item)
        if sequence.flow_style:
            commas = [mark.index + 1 for mark in _marks(text, yaml.FlowEntryToken)]
            if position + 1 < len(sequence.value) or text[stop:].lstrip().startswith(","):
                comma = next(at for at in commas if at > stop)
                return text[:start] + text[stop : comma - 1] + text[comma:].removeprefix(" ")
            if position:
                comma = max(at for at in commas if at <= start)
                return text[: comma - 1] + text[comma:start].rstrip(" ") + text[stop:]
            return text[:start] + text[stop:]
        dash = [mark for mark in _marks(text, yaml.BlockEntryToken) if mark.index < start][-1]
        rest = text[stop:] if text[stop - 1] == "\n" else re.sub(r"\A *(\r?\n)?", "", text[stop:])
        return text[: dash.index - dash.column] + rest

    def _above_comments(self, at: int) -> int:
        """Comments directly above a row belong to it."""
        lines = self._text[:at].splitlines(keepends=True)
        while lines and lines[-1].lstrip().startswith("#"):
            at -= len(lines.pop())
        return at

    def _commit(self, text: str, wanted: list[Any]) -> None:
        try:
            safe = self._patches(text) == wanted
        except InputError:
            safe = False
        if not safe:
            raise InputError(
                f"{self.path}: cannot change the dsh-plugins row without disturbing the others; "
                "write the file as a plain list, without anchors, and try again"
            )
        self._text, self.patches = text, wanted

    def _root(self) -> Any:
        root = self._compose(self._text)
        return root if _is_sequence(root) else None

    def _items(self) -> Any:
        return self._root().value

    def _compose(self, text: str) -> Any:
        try:
            return yaml.compose(text, yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
            raise InputError(f"{self.path}{line}: not valid YAML: {error.problem}") from None
        except yaml.reader.ReaderError as error:
            raise InputError(f"{self.path}: {error.reason}; save as UTF-8") from None

    def _patches(self, text: str) -> list[Any]:
        budget = _MAX_NODES

        def plain(node: Any) -> Any:
            nonlocal budget
            if (budget := budget - 1) < 0:
                raise InputError(f"{self.path}: more than {_MAX_NODES:,} values")
            if isinstance(node, yaml.MappingNode):
                return {str(key.value): plain(value) for key, value in node.value}
            return [plain(item) for item in node.value] if _is_sequence(node) else node.value

        try:
            root = self._compose(text)
            patches = [] if root is None or root.value == "" else plain(root)
        except RecursionError:
            raise InputError(f"{self.path}: nested too deeply") from None
        if not isinstance(patches, list) or not all(isinstance(p, dict) for p in patches):
            raise InputError(f"{self.path}: DSH expects a list of patches here, such as []")
        return patches


def inserts(patch: dict[str, Any]) -> list[dict[str, Any]]:
    rows = patch.get("insert")
    return [row for row in rows if isinstance(row, dict)] if isinstance(rows, list) else []


def _marks(text: str, kind: type[yaml.Token]) -> list[Any]:
    return [token.start_mark for token in yaml.scan(text) if isinstance(token, kind)]


def _is_sequence(node: Any) -> bool:
    return isinstance(node, yaml.SequenceNode)


def _field(mapping: Any, name: str) -> Any:
    return next((value for key, value in mapping.value if key.value == name), None)


def _end(node: Any) -> int:
    """Where a node's last value ends. A block's own end mark lies beyond the comments after it."""
    if isinstance(node, yaml.CollectionNode) and not node.flow_style:
        last = node.value[-1]
        return _end(last[1] if isinstance(node, yaml.MappingNode) else last)
    return int(node.end_mark.index)
