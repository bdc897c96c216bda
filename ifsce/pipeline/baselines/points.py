"""The stage that sets the problem which every baseline solves: weighted colours, and a number of classes."""

from dataclasses import dataclass

import numpy as np

from ifsce.pipeline.clustering.cmeans import fuzzy_memberships
from ifsce.pipeline.clustering.validity import validity
from ifsce.pipeline.compiled.arrays import Doubles1, Doubles2, Ints1, Unsigned, narrowed
from ifsce.pipeline.paper.choose_k import choose_k
from ifsce.pipeline.pixels.color import in_space
from ifsce.pipeline.stages import recipe
from ifsce.pipeline.units.histogram import Histogram

RESTARTS = 48
"""The k-means runs on the points from which a fit takes its start."""
TOLERANCE = 2e-4
"""A fit has settled when no centre moves by this share of the spread of the colours."""


@dataclass(frozen=True, eq=False)
class Points:
    of_unit: Unsigned
    """(units,): the point that stands for each unit of the histogram, from 0."""
    colors: Doubles2
    """(n, 3), in the space where they are compared."""
    counts: Doubles1
    """(n,): pixels."""
    classes: Ints1
    """(1,): k."""

    @property
    def k(self) -> int:
        """At most n, and so 0 where every pixel is left out."""
        return int(self.classes[0])

    @property
    def mean(self) -> Doubles1:
        return np.asarray((self.colors * self.counts[:, None]).sum(axis=0) / max(self.counts.sum(), 1))

    @property
    def spread(self) -> float:
        """The root mean square distance of the pixels from their mean colour, or 1 if that is more."""
        squares = ((self.colors - self.mean) ** 2).sum(axis=1)
        return max(float(np.sqrt((squares * self.counts).sum() / max(self.counts.sum(), 1))), 1.0)

    def arrivals(self, seed: int) -> Doubles1:
        """(n,): the share of the pixels that a random sample has drawn when it first falls on each point."""
        return np.random.default_rng(seed).exponential(size=len(self.counts)) / self.counts

    def indices(self, centers: Doubles2) -> tuple[float, float]:
        """MXB and MPBM of any method's class centres, with the memberships of m = 2."""
        fit = centers.astype(np.float32)[None], fuzzy_memberships(self.colors, centers, 2.0)[None]
        (mxb,), (mpbm,) = validity(self.colors, self.counts, *fit)
        return mxb, mpbm


@recipe("points")
def points(
    histogram: Histogram, *, k: int | None, max_k: int | None, seed: int | None, space: str, binned: bool
) -> Points:
    """The histogram's units or, if `binned`, its bins. Without k, choose one up to `max_k`."""
    k = min(k or choose_k(histogram, max_k=max_k or 1, space=space, seed=seed or 0), len(histogram.counts))
    of_unit = histogram.bins(at_least=k).of_unit if binned else np.arange(len(histogram.counts))
    colors, counts = histogram.merged(of_unit)
    return Points(narrowed(of_unit, len(counts)), in_space(colors, space), counts, np.array([k]))
