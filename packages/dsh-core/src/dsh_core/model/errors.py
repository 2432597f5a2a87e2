"""The error that is shown to people without a traceback."""


class InputError(ValueError):
    """Bad input. The message names the cause and the place."""
