"""What decoders raise becomes one clear error, and their remarks about odd files stay out of the log."""

import errno
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ifsce.errors import IfsceError, ImageError

_decoding = ContextVar("decoding", default=False)
# Decoders raise OSError with no number, and a damaged offset makes a seek invalid. Others are the storage's.
_OF_THE_CONTENT = (None, errno.EINVAL)


def _not_ours(record: logging.LogRecord) -> bool:
    return not _decoding.get()


# A filter and not a level, so that the user's own calls to these libraries still log, on any thread.
for _library in ("czifile", "imagecodecs", "tifffile"):
    logging.getLogger(_library).addFilter(_not_ours)


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Raises `ImageError` for a bad file of the format `name`, and OSError where the storage fails."""
    token = _decoding.set(True)
    try:
        yield
    except IfsceError, FileNotFoundError, ModuleNotFoundError:
        raise
    except MemoryError:
        raise ImageError(f"There is not enough memory to decode this {name} file.") from None
    except Exception as error:  # Decoders meet bad bytes with nearly every type of exception.
        if isinstance(error, OSError) and error.errno not in _OF_THE_CONTENT:
            raise
        raise ImageError(f"The {name} file is damaged or cut short.") from error
    finally:
        _decoding.reset(token)
