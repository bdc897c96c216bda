"""Keep the decoders' remarks about odd files out of the user's log."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_decoding = ContextVar("decoding", default=False)


def _not_ours(record: logging.LogRecord) -> bool:
    return not _decoding.get()


# A filter and not a level, so that the user's own calls to these libraries still log, on any thread.
for _library in ("imagecodecs", "tifffile"):
    logging.getLogger(_library).addFilter(_not_ours)


@contextmanager
def quiet() -> Iterator[None]:
    token = _decoding.set(True)
    try:
        yield
    finally:
        _decoding.reset(token)
