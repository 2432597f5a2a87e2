"""The error that is shown to people without a traceback."""

from dsh_core.model.phrase import Phrase


class InputError(ValueError):
    """Bad input. The message names the cause and the place, and may be a `Phrase`."""

    @property
    def phrase(self) -> Phrase:
        """The message, for a reader of any language."""
        message = self.args[0] if self.args else None
        return message if isinstance(message, Phrase) else Phrase(super().__str__())

    def __str__(self) -> str:
        return self.phrase.say("en")


class UnknownFormatError(InputError):
    """A file is of no format that can be read, as opposed to a damaged one."""
