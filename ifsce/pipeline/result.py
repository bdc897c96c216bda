"""What users get for one image, from `segment` or from a run's store."""

import io
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ifsce.pipeline.classes import Classes
from ifsce.pipeline.compiled.arrays import Bytes2, Doubles1, Doubles2, Ints1, Singles2, Unsigned
from ifsce.pipeline.paper.nystrom import Blocks
from ifsce.pipeline.pixels.paint import paint
from ifsce.pipeline.stages import Method, Stage
from ifsce.pipeline.units.histogram import Histogram

if TYPE_CHECKING:
    from pandas import DataFrame

Pair = tuple[float, float] | float
"""(m1, m2); for the methods without them, a fuzzifier, a sigma or the share of pixels sampled."""
_PREVIEW_SIDE = 1024


class PerPair[Value](Mapping[Pair, Value]):
    """Values by (m1, m2), each made when it is asked for."""

    def __init__(self, pairs: NDArray[Any], value_of: Callable[[int], Value]) -> None:
        self._rows = {tuple(key) if pairs.ndim > 1 else key: row for row, key in enumerate(pairs.tolist())}
        self._value_of = value_of

    def __getitem__(self, pair: Pair) -> Value:
        if pair not in self:
            raise KeyError(f"There is no pair {pair} here; the pairs are {', '.join(map(str, self))}.")
        return self._value_of(self._rows[pair])

    def __contains__(self, pair: object) -> bool:
        return pair in self._rows

    def __iter__(self) -> Iterator[Pair]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        return f"<by {', '.join(map(str, self))}>"


class Result:
    """One segmented image. Label 0 means left out, and classes are 1..k from dark to light.

    Class i is row i - 1 of `colors`, `pixels`, `fractions` and `bounds`. `load(stage)` gives a stage's
    record; it is called when the record is first needed, and once.
    """

    def __init__(
        self,
        method: Method,
        load: Callable[[Stage], Any],
        pick: Callable[[Unsigned], Unsigned] = np.asarray,
    ) -> None:
        self._method = method
        self._load = load
        self._pick = pick
        self._records: dict[str, Any] = {}

    @cached_property
    def labels(self) -> Unsigned:
        """(rows, columns), in the narrowest unsigned type."""
        return self._paint(self._classes.labels)

    @property
    def k(self) -> int:
        """The number of classes: 0 if every pixel is left out."""
        return len(self.pixels)

    @property
    def colors(self) -> Bytes2:
        """(k, 3): the mean RGB of each class."""
        return self._classes.colors

    @property
    def pixels(self) -> Ints1:
        """(k,): the area of each class."""
        return self._classes.pixels

    @property
    def fractions(self) -> Doubles1:
        """(k,): each class's share of the pixels that are not left out."""
        return self.pixels / max(int(self.pixels.sum()), 1)

    @property
    def bounds(self) -> Doubles2:
        """(k, 2): a low and a high value for each of `fractions`. They are no confidence interval."""
        return self._classes.bounds / max(int(self.pixels.sum()), 1)

    @cached_property
    def confidence(self) -> Singles2:
        """(rows, columns), in 0..1, and 0 where a pixel is left out."""
        return self._paint(self._classes.confidence)

    @property
    def mean_confidence(self) -> float:
        """The mean of `confidence` over the pixels that are not left out."""
        return float(self._classes.summary[0])

    @property
    def reason(self) -> str:
        """Why the labels may be wrong, where a plain check can tell; otherwise empty."""
        return self._classes.reason

    @property
    def validity(self) -> dict[str, float | None]:
        """`mxb` (lower is better) and `mpbm` (higher is better), or None where undefined."""
        indices = zip(("mxb", "mpbm"), self._classes.summary[1:].tolist(), strict=True)
        return {name: value if math.isfinite(value) else None for name, value in indices}

    @property
    def histogram(self) -> Histogram:
        record: Histogram = self._record("histogram")
        return record

    @property
    def memberships(self) -> PerPair[Singles2]:
        """For every pair, (units, k): a row for each of `histogram.colors`, a column for each fuzzy class."""
        record = self._record("memberships")
        return PerPair(record.pairs, record.of)

    @property
    def nystrom(self) -> PerPair[Blocks]:
        """For each chosen pair, the blocks `a` and `b` of its similarity between bins."""
        record = self._record("nystrom")
        return PerPair(record.pairs, record.of)

    @property
    def members(self) -> PerPair[Unsigned]:
        """For each chosen pair, its own segmentation, shaped and numbered like `labels`."""
        record = self._record("members")
        return PerPair(record.pairs, lambda row: paint(self._pick(self.histogram.index), record.labels[row]))

    def objects(
        self,
        classes: int | Sequence[int],
        *,
        min_area: float | str | None = None,
        split: bool = False,
        pixel_size: str | None = None,
        image: ArrayLike | None = None,
    ) -> DataFrame:
        """A row for each connected piece of some classes, as in `objects.csv`. `color` needs the `image`."""
        from ifsce.pipeline.measures.in_memory import measure_objects

        options = {"objects": classes, "min_area": min_area, "split": split, "pixel_size": pixel_size}
        return measure_objects(self.labels, self.k, options, image)

    def at(self, pick: Callable[[Unsigned], Unsigned]) -> Result:
        """The same, with maps of only the pixels that `pick` takes from a (rows, columns) array."""
        return Result(self._method, lambda stage: self._record(stage.name), pick)

    def __repr__(self) -> str:
        shares = ", ".join(f"{fraction:.1%}" for fraction in self.fractions[:8]) + ", ..." * (self.k > 8)
        return f"<Result: {self.k} class{'es' * (self.k != 1)}{f' ({shares})' if self.k else ''}>"

    def _repr_png_(self) -> bytes:
        """The classes in their colours, for notebooks. Pixels that are left out are transparent."""
        from PIL import Image

        palette = np.zeros((self.k + 1, 4), np.uint8)
        palette[1:, :3], palette[1:, 3] = self.colors, 255
        step = math.ceil(max(self.labels.shape) / _PREVIEW_SIDE)
        file = io.BytesIO()
        Image.fromarray(palette[self.labels[::step, ::step]]).save(file, "PNG")
        return file.getvalue()

    @property
    def _classes(self) -> Classes:
        record: Classes = self._record(self._method.final.name)
        return record

    def _record(self, name: str) -> Any:
        if name not in self._method.stages:
            raise AttributeError(
                f"This method has no {name}; its stages are {', '.join(self._method.stages)}."
            )
        if name not in self._records:
            self._records[name] = self._load(self._method.stages[name])
        return self._records[name]

    @cached_property
    def _index(self) -> Unsigned:
        return self._pick(self._record(self._method.units.name).index)

    def _paint(self, per_unit: NDArray[Any]) -> NDArray[Any]:
        return paint(self._index, per_unit)
