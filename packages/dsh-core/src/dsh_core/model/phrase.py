"""What happened, kept as data so that it can be worded in any reader's language."""

from collections.abc import Iterable

from msgspec import Struct


class Phrase(Struct, frozen=True, omit_defaults=True):
    """Words with the values for their fields. Make one with `Words.fill`.

    The words are stored beside the values, so a line outlives the plugin that reported it.
    """

    en: str
    zh: str = ""
    values: "dict[str, int | float | str | Phrase]" = {}

    def say(self, language: str) -> str:
        """The words in `language`, or in English if there are none."""
        text = self.zh if language == "zh" and self.zh else self.en
        if not self.values:
            return text
        return text.format_map(
            {
                name: value.say(language) if isinstance(value, Phrase) else value
                for name, value in self.values.items()
            }
        )

    @staticmethod
    def join(parts: Iterable["Phrase | str"], en: str = " ", zh: str = "") -> "Phrase":
        """One phrase of several, with `en` or `zh` between them."""
        values: dict[str, int | float | str | Phrase] = {
            f"part{number}": part for number, part in enumerate(parts)
        }
        fields = [f"{{{name}}}" for name in values]
        return Phrase(en.join(fields), zh.join(fields), values)
