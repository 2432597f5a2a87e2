"""Joins the modules in `static/` into one script, so that a page needs nothing but itself.

The modules share one scope there: they use plain named imports, and no two define the same name.
"""

import re
from base64 import b64encode
from functools import cache
from hashlib import sha256
from html import escape
from importlib.resources import files
from typing import Any

from dsh_core.api.words import Words
from dsh_core.model.jsonio import dump_json

_IMPORT = re.compile(r"^import \{[^}]*\} from '\./([\w.-]+)'$", re.MULTILINE)
_EXPORT = re.compile(r"^export ", re.MULTILINE)
_STYLES = ("base.css", "settings.css", "session.css", "conversation.css", "overview.css")


def _read(name: str) -> str:
    return (files(__package__) / "static" / name).read_text(encoding="utf-8")


@cache
def script(entry: str) -> str:
    """`entry` after all that it imports, with the style sheet as the constant `STYLE`."""
    parts: dict[str, str] = {}

    def add(name: str) -> None:
        if name not in parts:
            source = _read(name)
            for imported in _IMPORT.findall(source):
                add(imported)
            source = _IMPORT.sub("", source)
            parts[name] = source if name == entry else _EXPORT.sub("", source)

    add(entry)
    style = dump_json("".join(map(_read, _STYLES))).decode()
    return ";\n".join([f"const STYLE = {style}", *parts.values()])


def page(entry: str, title: str, data: Any) -> bytes:
    """A whole page. Its policy lets no other script run, and loads nothing from elsewhere."""
    code = script(entry)
    html = _read("page.html").format(
        digest=b64encode(sha256(code.encode()).digest()).decode(),
        title=escape(title),
        data=dump_json(data).decode().replace("<", "\\u003c"),
        code=code,
    )
    return html.encode("utf-8", "replace")


def refusal_page(words: Words) -> bytes:
    """In both languages, and with no script or style, which a refusal's policy forbids."""
    return _read("refusal.html").format(en=escape(words.en), zh=escape(words.zh)).encode()
