"""Clustered classes: a fixed table from colour to class."""

from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from ifsce.pipeline.clustering.kmeans import group_means
from ifsce.pipeline.collection.codes import from_codes
from ifsce.pipeline.collection.fields import as_given, fields, list_of
from ifsce.pipeline.collection.lookup import Lookup
from ifsce.pipeline.collection.model import Classified
from ifsce.pipeline.collection.swatches import FARTHEST, Swatches
from ifsce.pipeline.compiled.arrays import Doubles2
from ifsce.pipeline.pixels.color import in_space
from ifsce.pipeline.pixels.picture import Picture
from ifsce.settings import MOST_SHARED_CLASSES, values

_MOST_SWATCHES = 1024


class Table(NamedTuple):
    """Swatches in the form that the file has, so that a table is the same after it is written and read."""

    space: str
    swatches: tuple[str, ...]
    """For each class, three coordinates and a weight for each of its swatches, with commas between those."""
    width: float
    reach: float
    """No class explains a colour that is farther than this from every swatch."""

    @classmethod
    def of(cls, swatches: Swatches, reach: float) -> Self:
        rows = np.column_stack([swatches.points.round(2) + 0.0, swatches.weights])
        lines = (
            ", ".join("{:g} {:g} {:g} {:.3g}".format(*row) for row in rows[swatches.owners == label])
            for label in range(swatches.owners[-1] + 1)
        )
        return cls(swatches.space, tuple(lines), round(swatches.width, 2), round(reach, 2))

    @property
    def k(self) -> int:
        return len(self.swatches)

    @property
    def margin(self) -> int:
        return 0

    @property
    def grid(self) -> int:
        return 1

    @property
    def colors(self) -> Doubles2:
        swatches = _parsed(self)
        return from_space(group_means(swatches.points, swatches.weights, swatches.owners)[0], self.space)

    def content(self) -> dict[str, Any]:
        return {"kind": "table"} | self._asdict() | {"swatches": list(self.swatches)}

    def classify(self, picture: Picture) -> Classified:
        return from_codes(_lookup(self)(picture.rgb.reshape(-1)), picture.keep, self.k)


def from_space(points: Doubles2, space: str) -> Doubles2:
    """(n, 3): about the RGB colours that lie at these points."""
    rgb = np.full(points.shape, 128.0)
    for step in 2.0 ** np.arange(6, -1, -1).repeat(4):
        trials = (rgb[:, None] + step * (np.indices((3, 3, 3)).reshape(3, -1).T - 1)).clip(0, 255)
        errors = np.square(in_space(trials.reshape(-1, 3), space).reshape(trials.shape) - points[:, None])
        rgb = trials[np.arange(len(rgb)), errors.sum(axis=2).argmin(axis=1)]
    return rgb


def read(content: dict[str, Any]) -> Table:
    parsers: dict[str, values.Parser] = {
        "kind": as_given,
        "space": values.one_of("rgb", "lab"),
        "swatches": list_of(_checked, 1, MOST_SHARED_CLASSES),
        "width": values.number(0.01, FARTHEST),
        "reach": values.number(0, FARTHEST),
    }
    return Table(*fields(content, parsers, "the model")[1:])


def _rows(line: str) -> Doubles2:
    return np.array([swatch.split() for swatch in line.split(",", _MOST_SWATCHES)], float)


def _checked(line: Any) -> str:
    try:
        rows = _rows(str(line))
        if rows.shape[1] == 4 and (np.abs(rows) <= FARTHEST).all() and (rows[:, 3] > 0).all():
            return str(line)
    except ValueError:
        pass
    raise ValueError("as ifsce wrote them")


@lru_cache(maxsize=4)
def _parsed(table: Table) -> Swatches:
    classes = [_rows(line) for line in table.swatches]
    rows, owners = np.concatenate(classes), np.repeat(np.arange(table.k), [len(each) for each in classes])
    return Swatches(table.space, rows[:, :3].copy(), rows[:, 3].copy(), owners, table.width)


@lru_cache(maxsize=4)
def _lookup(table: Table) -> Lookup:
    return Lookup(_parsed(table), table.reach)
