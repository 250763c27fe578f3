"""Errors that a user can fix. One gives a location, a cause and a hint, and never record text.

A message names a parameter as Python code in backticks: `column=`, `repair=True` or
`model="fast"`. The command line shows those as --column, --repair and --model fast.
"""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec
from pathlib import Path


class EhrtoolError(Exception):
    """Base of every error that ehrtool raises on purpose.

    Attributes:
        message: The cause.
        path: The file or directory at fault, if any.
        line: The line of `path`, counted from 1.
        hint: What to do about it.
    """

    exit_code = 1

    def __init__(
        self,
        message: str,
        *,
        path: str | Path | None = None,
        line: int | None = None,
        hint: str = "",
    ) -> None:
        super().__init__(message)
        self.message, self.path, self.line, self.hint = message, path, line, hint

    def __str__(self) -> str:
        location = "".join(f"{part}:" for part in (self.path, self.line) if part is not None)
        return " ".join(filter(None, [location, self.message, self.hint]))


class DataError(EhrtoolError):
    """A file, corpus or model is missing, malformed or unsuitable."""


class UsageError(EhrtoolError):
    """The arguments are invalid, whatever the data."""

    exit_code = 2


def describe_error(error: Exception) -> str:
    """Return `error` for a log. Another library's message is omitted: it may quote a record."""
    if isinstance(error, EhrtoolError):
        return str(error)
    from traceback import extract_tb

    frame = extract_tb(error.__traceback__)[-1]
    return f"unexpected {type(error).__name__} at {frame.filename}:{frame.lineno}."


def require_extra(extra: str, module: str, feature: str) -> None:
    """Raise `UsageError` if `module`, which `extra` installs and `feature` needs, is missing."""
    if not find_spec(module):
        hint = f"In ehrtool's directory, run: pip install '.[{extra}]'"
        raise UsageError(f"{feature} needs {module}, which is not installed.", hint=hint)


def suggest_name(name: str, known_names: Iterable[str], fallback: str) -> str:
    """Return a hint with the nearest of `known_names` to the unknown `name`, or else `fallback`."""
    nearest = get_close_matches(name.lower(), list(known_names), n=1)
    return f"did you mean {nearest[0]}?" if nearest else fallback
