"""Words for people, in the two languages of the interface."""

from typing import Literal, NamedTuple, TypeAlias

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
