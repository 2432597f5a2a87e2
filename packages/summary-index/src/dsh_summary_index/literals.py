"""What counts as a literal: a string that is useless unless it is remembered exactly.

Text is cut into chunks by `bytes.translate` and `split`, and only a chunk that was never seen
before meets a regular expression. No chunk that does is longer than `MAX_CHARS`, so the time is
linear on any input.
"""

import re
from collections.abc import Iterator
from itertools import chain

from dsh_core import SECRET_MASK, is_secret_token

MAX_CHARS = 240
_REMEMBERED_CHUNKS = 100_000
_JOINERS = b"_./\\@~+:-"
_TO_SPACES = bytes(c if c > 127 or chr(c).isalnum() or c in _JOINERS else 32 for c in range(256))
_EXTENSIONS = frozenset(
    """astro bash bat bazel bin bz2 c cc cfg cjs clj cmake conf cpp cs csproj css csv cts cu cxx
    dart db dll docx env erl ex exe exs fs gif go gradle graphql gz h hcl hpp hs htm html ini ipynb
    jar java jl jpeg jpg js json jsonc jsonl jsx kt kts less lock log lua m md mdx mjs mk ml mm mod
    mts nix parquet patch pdf pem php pl plist png properties proto ps1 py pyi pyx r rb rs rst sass
    sbt scala scss sh sln so sol sql sqlite sum svelte svg swift tar tex tf tgz toml ts tsv tsx txt
    vue wasm whl xlsx xml yaml yml zig zip zsh zst""".split()  # noqa: SIM905
)
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
"""Scripts whose words touch the literals between them."""
_MARKS = "\u0300-\u036f\u0900-\u0eff"
"""Accents as macOS stores them, and the vowel signs of Indic scripts and Thai. `\\w` lacks them."""

_ERRNO = (
    r"E(?:NO(?:ENT|MEM|SPC|SYS|DEV|EXEC|BUFS|DATA|T(?:DIR|EMPTY|FOUND|CONN|SUP|TY|SOCK))|ACCES|PERM"
    r"|EXIST|ISDIR|INVAL|[MN]FILE|PIPE|AGAIN|BUSY|BADF|ROFS|XDEV|LOOP|INTR|NAMETOOLONG|TIMEDOUT"
    r"|CONN[A-Z]+|ADDR[A-Z]+|(?:HOST|NET)UNREACH|AI_[A-Z]+|RESOLVE|LIFECYCLE|INTEGRITY|PROTO)"
)
_WORD_KINDS = {
    "hash": r"(?=[a-f]*+\d)(?=\d*+[a-f])[0-9a-f]{7,64}|0x[0-9a-fA-F]{8,64}",
    "test": r"test_\w+|[Tt]est[A-Z]\w+",
    "error": rf"[A-Z]\w*(?:Error|Exception|Warning)|Err[A-Z]\w+|ERR_\w+|{_ERRNO}"
    r"|(?:E|TS|CS|LNK)\d{3,5}|SIG(?:SEGV|KILL|ABRT|TERM|BUS|PIPE)",
    "config": r"[A-Z][A-Z\d]*+(?:_[A-Z\d]++)++",
    "symbol": r"(?=\D\w{4})\w*?(?:\d[A-Z][a-z]|[a-z][A-Z]|[^\W_]_++\w|[A-Z]{2}[a-z]{2})\w*"
    r"|_+[a-z]\w{3,}",
}
_OCTET = r"(?:25[0-5]|2[0-4]\d|1?\d?\d)"
_HEXTETS = r"[0-9a-f]{1,4}(?::[0-9a-f]{1,4}){0,6}"
_HOST = r"(?:localhost|(?:[a-z\d-]++\.)+(?:com|net|org|io|dev|cn|ai|local|internal|test|svc))"
_COMPOUND_KINDS = {
    "uuid": r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",
    "network": rf"{_OCTET}(?:\.{_OCTET}){{3}}(?::\d{{2,5}})?|{_HOST}:\d{{2,5}}"
    rf"|[0-9a-f]{{1,4}}(?::[0-9a-f]{{1,4}}){{7}}|(?=[a-f:]*+\d){_HEXTETS}::{_HEXTETS}",
    "version": r"v?\d{1,4}\.\d{1,4}\.\d{1,6}(?:[-+]?[a-z][\w.]*+)?|v\d{1,4}\.\d{1,4}",
    "identifier": r"(?!UTF-|SHA-|ISO-|AES-)[A-Z][A-Z\d]{1,9}-\d{2,7}(?:-\d{4,7})?",
    "email": r"[\w.+-]++@(?:[a-z][\w-]*+\.)++[a-z]{2,}",
    "option": r"--[a-z][a-z\d]++(?:-[a-z\d]++)*+"
    r"|(?!self\.|this\.)[a-z]{2,}+(?:\.[a-z][a-z\d-]++){2,}+",
}
_PHRASE_KINDS = {
    "url": r"[a-z]+://.+",
    "error": r"HTTP\S* \d{3}",
    "port": r"(?i:port|端口)\W*\d+",
    "symbol": r"\w+\(\)",
}


def _named(kinds: dict[str, str]) -> re.Pattern[str]:
    return re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in kinds.items()))


_WORD, _COMPOUND, _PHRASE = _named(_WORD_KINDS), _named(_COMPOUND_KINDS), _named(_PHRASE_KINDS)
_WORDS = re.compile(r"\w{4,}")
_WORD_EDGE = re.compile(r"\w", re.ASCII)
_PIECES = re.compile(rf"[\w{_MARKS}./\\@~+:-]{{4,}}")
_SPACED_PIECES = re.compile(rf"[^{_UNSPACED}]{{4,}}")
_PROSE_AROUND = re.compile(
    rf"^[{_UNSPACED}]++(?=[A-Za-z.~]++[\w.-]*+[/\\:]|[A-Za-z][\w-]*+\.)"
    rf"|(?<=[A-Za-z\d])[{_UNSPACED}][^/\\.]*+$"
)
_PLAIN = re.compile(rb"[A-Za-z][a-z]*+[.:]?|\d++[-:/][\d:.+/TZ-]{0,28}+|[-+]?\d++(?:\.\d++)?[.:]?")
"""Words, times and amounts, which are most of any text."""
_HAS_ASCII = re.compile(r"[A-Za-z\d]")
_ROOTED = re.compile(r"[A-Za-z]:[\\/]+\w|\\\\\w[\w.-]+\\+\w\w|(?:~|\.\.?)[/\\]\.?\w\w")
_BACKSLASHED = re.compile(r"[\w.-]{2,}+(?:\\{1,2}[\w.-]{2,}+)++")
_SLASHED = re.compile(rf"/?(?:[\w{_MARKS}.@~+-]++/?)++")
_LETTERS = re.compile(r"[^\W\d_]{2}|[^\x00-\x7f]")
_COLON = re.compile(r"(?<!^[A-Za-z]):|:(?![\\/])")
_ESCAPE = re.compile(r"\\+[nrt]?")

_URL_REST = re.compile(rf"://[^\s<>\"'`()\[\]{{}}\\|\u3000-\u303f\uff00-\uffef{_UNSPACED}]++")
_URL_SCHEME = re.compile(r"[a-z]{2,12}\Z")
_HTTP_STATUS = re.compile(r"HTTP(?:/[\d.]{1,3})? [45]\d\d\b")
_SPACED_DRIVE_PATH = re.compile(
    r":\\(?<=\b[A-Za-z]:\\)(?:[\w.()-]{1,60}+(?: [\w()-]{1,30}+){0,3}\\){1,20}+[\w.-]{0,80}\w"
)
_IN_PROSE = (
    re.compile(r"`(?<!``)([^\s`]{3,80}+)`"),
    re.compile(r"\b([a-z]{3,40}+\(\))", re.ASCII),
    re.compile(r"((?:\b[Pp]ort|端口)[ :=]{0,2}\d{2,5})(?!\d)"),
)


def has_extension(name: str) -> bool:
    stem, _, extension = name.rpartition(".")
    return extension in _EXTENSIONS and stem[-1:] not in ("", ".")


def is_path(piece: str) -> bool:
    if _ROOTED.match(piece):
        return True
    if "\\" in piece:
        return has_extension(piece) and _BACKSLASHED.fullmatch(piece) is not None
    slashes = piece.count("/")
    # One slash alone is as often prose, as in "and/or".
    likely = has_extension(piece) or slashes > 1 or (slashes and "." in piece.rpartition("/")[2])
    return bool(likely and _SLASHED.fullmatch(piece) and _LETTERS.search(piece))


def kind_of(literal: str) -> str:
    """`literal` for what only its place marks out, such as inline code."""
    if match := _WORD.fullmatch(literal) or _PHRASE.fullmatch(literal):
        return str(match.lastgroup)
    if not has_extension(literal) and (match := _COMPOUND.fullmatch(literal)):
        return str(match.lastgroup)
    return "path" if is_path(literal) else "literal"


def _in_piece(piece: str) -> list[str]:
    """The literals in a piece of at most `MAX_CHARS` characters with no prose attached."""
    if piece.isidentifier() or piece.isalnum():
        return [piece] if _WORD.fullmatch(piece) else []
    piece = piece.rstrip(".:/\\-").lstrip("+:")
    if _COMPOUND.fullmatch(piece):
        return [piece]
    if "://" in piece:
        return []
    if ":" in piece and len(parts := _COLON.split(piece)) > 1:
        return [literal for part in parts if len(part) > 3 for literal in _in_piece(part)]
    piece = piece.lstrip("-")
    if ("/" in piece or "\\" in piece or has_extension(piece)) and is_path(piece):
        return [piece]
    if "\\" in piece:
        return [literal for part in _ESCAPE.split(piece) for literal in _in_piece(part)]
    return list(filter(_WORD.fullmatch, _WORDS.findall(piece)))


def _in_unicode(chunk: str) -> Iterator[str]:
    for piece in filter(_HAS_ASCII.search, _PIECES.findall(chunk)):
        if is_secret_token(piece):
            continue
        if len(piece) <= MAX_CHARS and not piece.isascii():
            trimmed = _PROSE_AROUND.sub("", piece).rstrip(".:")
            if has_extension(trimmed.partition(":")[0]) or _ROOTED.match(trimmed):
                yield from _in_piece(trimmed)
                continue
        for part in _SPACED_PIECES.findall(piece):
            if len(part) <= MAX_CHARS:
                yield from _in_piece(part)


def contains(text: str, literal: str) -> bool:
    """Whether `literal` is in `text` as more than a part of a longer word."""
    at = text.find(literal)
    while at >= 0:
        end = at + len(literal)
        if not _WORD_EDGE.search(text[max(0, at - 1) : at] + text[end : end + 1]):
            return True
        at = text.find(literal, end)
    return False


class Extractor(dict[bytes, tuple[str, ...]]):
    """Finds literals, remembering what each chunk held."""

    def __missing__(self, chunk: bytes) -> tuple[str, ...]:
        found: tuple[str, ...] = ()
        size = len(chunk)
        if size > 3 and not _PLAIN.fullmatch(chunk):
            text = chunk.decode("utf-8", "surrogatepass")
            if len(text) != size:
                found = tuple(_in_unicode(text))
            elif size <= MAX_CHARS and not is_secret_token(text):
                found = tuple(_in_piece(text))
        if size <= MAX_CHARS:
            self[chunk] = found
        return found

    def find(self, text: str, *, prose: bool = False) -> set[str]:
        """In `prose`, inline code, `name()` and ports count too. In code they would be noise."""
        if len(self) > _REMEMBERED_CHUNKS:
            self.clear()
        phrases = _HTTP_STATUS.findall(text)
        for match in _URL_REST.finditer(text):
            scheme = _URL_SCHEME.search(text, max(0, match.start() - 12), match.start())
            if scheme and not text.startswith(SECRET_MASK, match.end()):
                phrases.append(scheme[0] + match[0].rstrip(".,;:!?*"))
        for pattern in _IN_PROSE if prose else ():
            phrases += filter(_LETTERS.search, pattern.findall(text))
        if "\\" in text:
            spaced = [m for m in _SPACED_DRIVE_PATH.finditer(text) if " " in m[0]]
            phrases += [text[match.start() - 1 : match.end()] for match in spaced]
            if spaced:
                text = _SPACED_DRIVE_PATH.sub(lambda m: " " if " " in m[0] else m[0], text)
        chunks = set(text.encode("utf-8", "surrogatepass").translate(_TO_SPACES).split())
        found = set(chain.from_iterable(filter(None, map(self.__getitem__, chunks))))
        found.update(
            p
            for p in phrases
            if len(p) <= MAX_CHARS and not (SECRET_MASK in p or is_secret_token(p))
        )
        return found
