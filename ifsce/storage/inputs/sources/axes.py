"""From a file's named axes to time, depth and channel."""

from collections.abc import Sequence
from math import prod

import numpy as np


class Axes:
    """The axes that lead up to a file's pages or frames, by tifffile's letters.

    C, S and E (a wavelength) are channels. An axis of unknown meaning is depth if there is no Z, as ImageJ
    takes it. All the rest count as time, so that no plane is lost.
    """

    def __init__(self, letters: Sequence[str], sizes: Sequence[int]) -> None:
        self.sizes = tuple(sizes)
        long = [at for at, size in enumerate(sizes) if size > 1]
        channel = [at for at in long if letters[at] in ("C", "S", "E")]
        unknown = [at for at in long if letters[at] in ("I", "Q")]
        depth = [at for at in long if letters[at] == "Z"] or unknown[-1:]
        self._groups = [at for at in long if at not in channel + depth], depth, channel
        self.times, self.depths, self.channels = (prod(sizes[at] for at in group) for group in self._groups)

    def index(self, t: int, z: int, channel: int) -> tuple[int, ...]:
        """The place along each axis."""
        places = [0] * len(self.sizes)
        for group, number in zip(self._groups, (t, z, channel), strict=True):
            for at in reversed(group):
                number, places[at] = divmod(number, self.sizes[at])
        return tuple(places)

    def position(self, t: int, z: int, channel: int) -> int:
        """The number of the page or frame."""
        return int(np.ravel_multi_index(self.index(t, z, channel), self.sizes)) if self.sizes else 0
