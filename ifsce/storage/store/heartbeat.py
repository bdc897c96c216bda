"""One run's hold on OUT, and the progress that it leaves there for `ifsce status`."""

import secrets
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

from ifsce.errors import IfsceError, StoreError
from ifsce.storage.backends.folders import Folder
from ifsce.storage.store.checksums import seal, unseal
from ifsce.storage.store.commits import Store

_LOCK = "runs/lock"
_OWNER = "runs/owner"
_PATH = "runs/progress.json"
_EARLIER_NOTICES = 5
_STOPPED = "A run that was stopped said: "


def exclusive(store: Store, waiting: Callable[[], None]) -> AbstractContextManager[object]:
    return store.folder.lock(_LOCK, waiting)


def is_running(store: Store) -> bool:
    return store.folder.is_locked(_LOCK)


@dataclass(frozen=True)
class Claim:
    """The right to paint masks, which each run takes from the one before.

    The lock ends with its driver, but the driver's tasks can go on, and a frozen worker can wake at any time.
    """

    folder: Folder
    token: bytes

    @classmethod
    def stake(cls, store: Store) -> Claim:
        claim = cls(store.folder, secrets.token_hex(16).encode())
        store.folder.replace(_OWNER, claim.token, durable=False)
        return claim

    def holds(self) -> bool:
        return self.folder.read_if_present(_OWNER) == self.token

    def check(self) -> None:
        if not self.holds():
            raise IfsceError(f"Another run has taken over {self.folder.location}, or it was removed.")


@dataclass
class Heartbeat:
    started: str
    step: str = "discover"  # "finished" at the end
    total: int = 0
    images: dict[str, int] = field(default_factory=lambda: {"ok": 0, "empty": 0, "failed": 0})
    failures: dict[str, str] = field(default_factory=dict)  # reasons, by path
    flagged: int = 0
    notices: list[str] = field(default_factory=list)  # of this run, and of the stopped ones that it resumes
    earlier: list[str] = field(default_factory=list)  # the last few of finished runs, each with its time
    refusal: str = ""  # why a later run changed nothing

    def follow(self, last: Heartbeat) -> None:
        """Take over the last run's notices, which a schedule would otherwise show for one tick only."""
        self.earlier = last.earlier
        if last.step == "finished":
            dated = [f"{last.started}: {notice}" for notice in last.notices]
            self.earlier = [*last.earlier, *dated][-_EARLIER_NOTICES:]
        else:
            self.notices = [*{_STOPPED + each.removeprefix(_STOPPED): None for each in last.notices}]

    @classmethod
    def load(cls, store: Store) -> Heartbeat | None:
        try:
            return cls(**unseal(store.folder.read(_PATH), _PATH))
        except FileNotFoundError, StoreError:
            return None

    def save(self, store: Store) -> None:
        store.folder.replace(_PATH, seal(self), durable=False)
