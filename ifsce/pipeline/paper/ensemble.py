"""The stage that combines the members into the final classes (section 3.4, step 4)."""

import numpy as np

from ifsce.pipeline.classes import Classes, classes, undivided
from ifsce.pipeline.clustering.mcla import VARIANT, mcla
from ifsce.pipeline.paper.members import Members
from ifsce.pipeline.paper.memberships import Memberships
from ifsce.pipeline.stages import recipe
from ifsce.pipeline.units.histogram import Histogram


@recipe(f"ensemble{VARIANT}")
def ensemble(histogram: Histogram, memberships: Memberships, members: Members, *, seed: int) -> Classes:
    """MCLA, with the overlap of classes measured in pixels.

    A unit's confidence is the share of members that agree with its label, times the share of its membership
    that its strongest class holds, averaged over the chosen pairs. The indices are the best of any pair.
    """
    k = memberships.k
    if k == 0:
        return undivided(histogram)
    consensus = mcla(members.labels.astype(np.int64), histogram.counts.astype(float), k, seed=seed)
    chosen = memberships.values[(memberships.pairs[:, None] == members.pairs).all(axis=2).any(axis=1)]
    clarity = (chosen.max(axis=1) / chosen.sum(axis=1)).mean(axis=0)
    mxb, mpbm = memberships.validity.T
    confidence = consensus.agreement * clarity[memberships.bins]
    return classes(histogram, consensus.labels, confidence, mxb=mxb.min(), mpbm=mpbm.max())
