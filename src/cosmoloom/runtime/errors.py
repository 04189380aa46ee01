"""The error that users are meant to read."""


class InputError(ValueError):
    """A mistake in the input. One line says what was found, what was expected and what to do.

    The command line and the workflow print it without a traceback.
    """
