"""The catalog: the latest run's settings, its inputs, and what became of each.

It also says which masks are ifsce's and what they show. So a run removes the masks that it does not want,
then saves its catalog, and only then paints.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

from ifsce.errors import StoreError
from ifsce.storage.sealed import seal, unseal
from ifsce.storage.store import Store

_PATH = "runs/catalog.json"

Status = Literal["ok", "empty", "failed"]


@dataclass
class Outcome:
    """What the tables say of one image. The lists have one value per class."""

    status: Status
    reason: str = ""
    width: int | None = None
    height: int | None = None
    confidence: float | None = None
    validity: dict[str, float | None] = field(default_factory=dict)
    pixels: list[int] = field(default_factory=list)
    colors: list[str] = field(default_factory=list)
    bounds: list[list[float]] = field(default_factory=list)  # the low and the high bound of each fraction
    unexplained: float | None = None  # the share of pixels that are far from every class of the collection
    scores: dict[str, float] = field(default_factory=dict)
    mask_stamp: str = ""


@dataclass
class Item:
    """One input file."""

    path: str
    stamp: str | None = None  # while the file and its mask have this stamp, the id need not be found again
    id: str = ""  # the hash of their content; empty if they cannot be used
    pixels: int = 0
    mask: str = ""  # its path in the mask folder
    truth: list[str] = field(default_factory=list)  # and those in the truth folder
    truth_stamp: str | None = ""  # while they have this stamp, the scores stand
    outcome: Outcome | None = None  # None until the image is done

    @property
    def has_result(self) -> bool:
        return self.outcome is not None and self.outcome.status != "failed"

    def fail(self, reason: str) -> None:
        self.outcome = Outcome("failed", reason)


@dataclass
class Catalog:
    settings: dict[str, Any] = field(default_factory=dict)
    root: str = ""  # the location to which the items' paths are relative
    shelves: dict[str, str] = field(default_factory=dict)  # where each stage is stored, the last one last
    items: list[Item] = field(default_factory=list)  # sorted by path
    palette: dict[str, Any] | None = None  # with collection classes, the content of `palette.json`
    names: list[str] = field(default_factory=list)  # and the classes' names, from label 1

    def name(self, label: int) -> str:
        return self.names[label - 1] if self.names else f"class {label}"

    @classmethod
    def load(cls, store: Store) -> "Catalog":
        """An empty catalog stands in for a missing or damaged one: a run can rebuild all of it."""
        try:
            catalog = cls(**unseal(store.folder.read(_PATH), _PATH))
        except (FileNotFoundError, StoreError):
            return cls()
        stored: list[Any] = catalog.items
        catalog.items = [
            Item(**item | {"outcome": item["outcome"] and Outcome(**item["outcome"])}) for item in stored
        ]
        return catalog

    def save(self, store: Store) -> None:
        store.folder.replace(_PATH, seal(self))
