"""The errors that users meet. Each message is one sentence that names the cause."""


class IfsceError(Exception):
    """The base of every error that ifsce raises on purpose."""


class UsageError(IfsceError, ValueError):
    """A wrong call: a bad setting, array or path. The command exits with status 2."""


class ImageError(IfsceError, ValueError):
    """One image cannot be used. In a run it gets a `failed` row, and the others finish."""


class StoreError(IfsceError):
    """A checkpoint is missing or damaged."""


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def visible(text: str) -> str:
    """A user's text as one line for a message, with escapes for what a terminal would obey or JSON refuse."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
