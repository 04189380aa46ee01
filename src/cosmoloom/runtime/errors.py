"""The error that users are meant to read."""

import sys
import traceback
from pathlib import Path


class InputError(ValueError):
    """A mistake in the input. One line says what was found, what was expected and what to do.

    The command line and the workflow print it without a traceback.
    """


def one_line(error: Exception) -> str:
    """Describe an error of a user's code, with the last place outside Python's own and packages."""
    if isinstance(error, InputError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    libraries = sys.prefix + "/lib", sys.base_prefix + "/lib", str(Path(__file__).parents[1]), "<"
    frame = ([each for each in frames if not each.filename.startswith(libraries)] or frames)[-1]
    text = f"{type(error).__name__}: {error} ({Path(frame.filename).name}, line {frame.lineno})"
    return " ".join(text.split())
