"""Hashes, and JSON documents that carry their own."""

import hashlib
import json
from typing import Any

from ifsce.errors import StoreError

_FORM = b'{"hash":"%s","content":%s}\n'
_HEAD = len(_FORM % (b"0" * 32, b"")) - 2


def digest(*parts: bytes | memoryview) -> str:
    """The first 128 bits of the SHA-256 of the parts, joined."""
    state = hashlib.sha256()
    for part in parts:
        state.update(part)
    return state.hexdigest()[:32]


def _wrap(body: bytes) -> bytes:
    return _FORM % (digest(body).encode(), body)


def seal(content: Any) -> bytes:
    """Plain JSON. A dataclass is written as its fields."""
    return _wrap(json.dumps(content, separators=(",", ":"), default=vars).encode())


def unseal(document: bytes, name: str) -> Any:
    body = document[_HEAD:-2]
    if _wrap(body) != document:
        raise StoreError(f"{name} is damaged.")
    return json.loads(body)


def is_meant_as_sealed(document: bytes) -> bool:
    return document.startswith(_FORM.partition(b"%")[0])
