"""The checked values of an address's query."""

from collections.abc import Mapping

from dsh_core.api.words import Language
from dsh_core.model.errors import InputError

_USUAL_COUNT = 50
_MAX_COUNT = 1000
_MAX_SEARCH_CHARS = 1000


class Query:
    def __init__(self, values: Mapping[str, str]) -> None:
        self._values = values

    def get(self, name: str, default: str = "") -> str:
        return self._values.get(name) or default

    def need(self, name: str) -> str:
        if not (value := self.get(name)):
            raise InputError(f"{name} must be given, as text")
        return value

    @property
    def language(self) -> Language:
        return "zh" if self.get("language") == "zh" else "en"

    @property
    def search(self) -> str:
        if len(text := self.get("q")) > _MAX_SEARCH_CHARS:
            raise InputError(f"a search may have up to {_MAX_SEARCH_CHARS} characters")
        return text

    @property
    def start(self) -> int:
        return self._number("start", 0, 1_000_000_000)

    @property
    def count(self) -> int:
        return self._number("count", _USUAL_COUNT, _MAX_COUNT)

    def _number(self, name: str, default: int, most: int) -> int:
        text = self.get(name, str(default))
        if not (text.isdecimal() and len(text) <= len(str(most)) and int(text) <= most):
            raise InputError(f"{name} must be a whole number from 0 to {most}")
        return int(text)
