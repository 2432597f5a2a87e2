"""Words for people, in the two languages of the interface."""

from math import isfinite
from typing import Literal, NamedTuple, TypeAlias, TypeGuard

from dsh_core.model.phrase import Phrase

Language: TypeAlias = Literal["en", "zh"]
"""A language of the interface."""


class Words(NamedTuple):
    """A text for people, in English and optionally in Chinese."""

    en: str
    zh: str = ""
    """Left empty, the English is used."""

    def say(self, language: str, /, **values: object) -> str:
        """The words in `language`, with `{name}` fields filled from `values`."""
        text = self.zh if language == "zh" and self.zh else self.en
        return text.format(**values) if values else text

    def fill(self, /, **values: object) -> Phrase:
        """The words with their values, for `ctx.report`: each reader gets their own language.

        A value that is no number, text or `Phrase` is kept as its `str`.
        """
        kept = {
            name: value if _is_kept_as_it_is(value) else str(value)
            for name, value in values.items()
        }
        return Phrase(self.en, self.zh, kept)


def _is_kept_as_it_is(value: object) -> TypeGuard[int | float | Phrase]:
    # JSON has no infinity, and a stored boolean would not read back as a number.
    return type(value) in (int, Phrase) or (type(value) is float and isfinite(value))
