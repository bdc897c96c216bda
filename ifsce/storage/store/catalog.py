"""The catalog: the latest run's settings, its inputs, and what became of each.

It also says which masks are ifsce's and what they show. So a run removes the masks that it does not want,
then saves its catalog, and only then paints.

The items are stored by column, in pages named by their hashes. A head, replaced last, lists the pages.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import MISSING, Field, dataclass, field, fields
from operator import attrgetter
from typing import Any, Literal

from ifsce.errors import StoreError
from ifsce.storage.store.checksums import digest, seal, unseal
from ifsce.storage.store.commits import FORMAT, Store
from ifsce.storage.store.migration import upgraded_head

HEAD, _PAGES = "runs/catalog.json", "runs/catalog"
_PAGE_ITEMS = 4096
LARGE = 100_000_000  # pixels, above which an image is tiled if it can be, and its mask is a TIFF

NOT_SCORED = "Not scored."  # this part of a reason comes last

Status = Literal["ok", "empty", "failed"]


class _Terse:
    """A dataclass that is pickled as the list of its values, since a driver sends and gets one per image."""

    __slots__: tuple[str, ...] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple([getattr(self, name) for name in self.__slots__])


@dataclass(slots=True)
class Outcome(_Terse):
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
    measures: dict[str, Any] | None = None  # what was measured, with its `basis`; or else a `reason`

    @property
    def is_flagged(self) -> bool:
        """It has a result, and a reason to doubt it."""
        return self.status == "ok" and bool(self.reason) and not self.reason.startswith(NOT_SCORED)


CRASHED = Outcome(
    "failed", "The image crashes its worker, even alone; it may need more memory than the machine has."
)


@dataclass(slots=True)
class Item(_Terse):
    """One image: an input file, or one plane of it."""

    path: str
    stamp: str | None = None  # while the file and its mask have this stamp, the id need not be found again
    id: str = ""  # the hash of their content; empty if they cannot be used
    pixels: int = 0
    deep: bool = False  # it has more than 8 bits
    mask: str = ""  # its path in the mask folder
    truth: list[str] = field(default_factory=list)  # and those in the truth folder
    truth_stamp: str | None = ""  # while they have this stamp, the scores stand
    outcome: Outcome | None = None  # None until the image is done
    file: str = ""  # the path of a plane's file
    plane: list[Any] | None = None  # its scene, time and depth, from 0; the depth of a projection is None
    rows: int = 0
    columns: int = 0
    channels: int = 0  # that are used
    pixel_size: list[float] | None = None  # down and across, in metres
    georeference: list[Any] | None = None  # the CRS, and the six numbers of the transform
    scale: dict[str, Any] | None = None  # where one must serve several planes or tiles
    is_tiled: bool = False  # it is too large to be read whole
    is_striped: bool = False  # and its file is cut only into rows
    tiling: dict[str, Any] | None = None  # then the tiles' size, margin, classes and prefixes
    content: str = ""  # the hash of the file and its mask, where the id depends on more
    file_stamp: str = ""  # for a file that is read in parts, and cannot be hashed for each
    window: list[int] | None = None  # in a job, the top, left, rows and columns to read

    @property
    def file_path(self) -> str:
        return self.file or self.path

    @property
    def mask_path(self) -> str:
        """In OUT."""
        is_tiff = self.is_tiled or self.georeference or self.rows * self.columns > LARGE
        return f"masks/{self.path}.{'tif' if is_tiff else 'png'}"

    @property
    def has_result(self) -> bool:
        return self.outcome is not None and self.outcome.status != "failed"

    def fail(self, reason: str) -> None:
        self.outcome = Outcome("failed", reason)


@dataclass
class Catalog:
    settings: dict[str, Any] = field(default_factory=dict)
    root: str = ""  # the location to which the items' paths are relative
    prefixes: dict[str, str] = field(default_factory=dict)  # where each stage is stored, the last one last
    items: list[Item] = field(default_factory=list)  # sorted by path
    palette: dict[str, Any] | None = None  # with collection classes, the content of `palette.json`
    names: list[str] = field(default_factory=list)  # and the classes' names, from label 1
    dormant: dict[str, Any] | None = None  # without them, the last palette, for when they are asked for again
    fitted_to: list[Any] | None = None  # the palette's `Origin`, while it may be fitted again unasked
    grouping: str = ""  # changes with the palette as far as that decides labels, and so with no name
    measures: dict[str, str] = field(default_factory=dict)  # where each kind of measurement is stored
    decoding: int = 0  # the version of the readers that described the items
    format: int = FORMAT

    @property
    def all_prefixes(self) -> set[str]:
        """Those of tiles and measurements too."""
        tiled = (item.tiling["prefixes"].values() for item in self.items if item.tiling)
        return set(self.prefixes.values()).union(self.measures.values(), *tiled)

    @property
    def ignored(self) -> set[int]:
        """The labels of the classes that are left out."""
        entries = self.palette["classes"] if self.palette else []
        return {self.names.index(entry["name"]) + 1 for entry in entries if entry.get("ignore")}

    @property
    def colors(self) -> list[str]:
        """The palette's, by entry."""
        return [entry["color"] for entry in self.palette["classes"]] if self.palette else []

    def name(self, label: int) -> str:
        return self.names[label - 1] if self.names else f"class {label}"

    @classmethod
    def stream(cls, store: Store) -> tuple[Catalog, Iterator[Item]]:
        """The catalog without its items, and the items, which are read a page at a time."""
        head = upgraded_head(_read(store, HEAD))
        pages = (_read(store, f"{_PAGES}/{name}.json") for name in head.pop("pages"))
        return cls(**head), (item for page in pages for item in _items(page))

    @classmethod
    def load(cls, store: Store) -> Catalog:
        """An empty catalog stands in for a missing or damaged one: a run can rebuild all of it."""
        for _ in range(2):  # a live run may replace the pages while we read
            with suppress(StoreError):
                catalog, items = cls.stream(store)
                catalog.items = list(items)
                return catalog
        return cls()

    def save(self, store: Store) -> None:
        old = {entry.path for entry in store.folder.walk(_PAGES)}
        names = []
        for start in range(0, len(self.items), _PAGE_ITEMS):
            page = seal(_page(self.items[start : start + _PAGE_ITEMS]))
            names.append(digest(page))
            path = f"{_PAGES}/{names[-1]}.json"
            if path not in old or store.folder.read_if_present(path) != page:
                store.folder.replace(path, page)
            old.discard(path)
        head = {name: value for name, value in vars(self).items() if name != "items"}
        store.folder.replace(HEAD, seal(head | {"pages": names}))
        store.folder.remove(old)


def _read(store: Store, path: str) -> Any:
    try:
        return unseal(store.folder.read(path), path)
    except FileNotFoundError, StoreError:
        raise StoreError(f"{store.folder.locate(path)} is missing or damaged; repeat the run.") from None


def _page(items: Sequence[Item]) -> dict[str, Any]:
    return {
        "items": _columns(Item, items),
        "done": [item.outcome is not None for item in items],
        "outcomes": _columns(Outcome, [item.outcome for item in items if item.outcome]),
    }


def _columns(kind: Any, rows: Sequence[Any]) -> dict[str, list[Any]]:
    """A column that has nothing but its default is left out."""
    columns = (
        (each, list(map(attrgetter(each.name), rows))) for each in fields(kind) if each.name != "outcome"
    )
    return {each.name: values for each, values in columns if values.count(each.default) < len(values)}


def _rows(kind: Any, columns: dict[str, list[Any]], count: int) -> Iterator[Any]:
    def defaults(each: Field[Any]) -> list[Any]:
        make = each.default_factory
        return [each.default] * count if make is MISSING else [make() for _ in range(count)]

    return map(kind, *(columns.get(each.name) or defaults(each) for each in fields(kind)), strict=False)


def _items(page: dict[str, Any]) -> Iterator[Item]:
    finished = _rows(Outcome, page["outcomes"], sum(page["done"]))
    outcomes = [next(finished) if done else None for done in page["done"]]
    return _rows(Item, page["items"] | {"outcome": outcomes}, len(outcomes))
