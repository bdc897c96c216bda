"""The lock that one run holds on OUT, and the progress that it leaves there for `ifsce status`."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

from ifsce.errors import StoreError
from ifsce.storage.sealed import seal, unseal
from ifsce.storage.store import Store

_LOCK = "runs/lock"
_PATH = "runs/progress.json"


def exclusive(store: Store, waiting: Callable[[], None]) -> AbstractContextManager[object]:
    return store.folder.lock(_LOCK, waiting)


def is_running(store: Store) -> bool:
    return store.folder.is_locked(_LOCK)


@dataclass
class Heartbeat:
    started: str
    step: str = "discover"  # "finished" at the end
    total: int = 0
    images: dict[str, int] = field(default_factory=lambda: {"ok": 0, "empty": 0, "failed": 0})
    failures: dict[str, str] = field(default_factory=dict)  # reasons, by path

    @classmethod
    def load(cls, store: Store) -> "Heartbeat | None":
        try:
            return cls(**unseal(store.folder.read(_PATH), _PATH))
        except (FileNotFoundError, StoreError):
            return None

    def save(self, store: Store) -> None:
        store.folder.replace(_PATH, seal(self), durable=False)
