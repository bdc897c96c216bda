"""Colours that tell classes apart, on the page and in the examples that it paints."""

import colorsys

from ifsce.settings import MOST_SHARED_CLASSES
from ifsce.settings.values import hex_color

_FIRST = "#3b6fe0 #f59e0b #10b981 #ec4899 #8b5cf6 #22d3ee #e11d48 #a3e635 #92400e #fde047"
_GOLDEN = 0.618034  # of the circle of hues, which keeps any run of them apart


def _later(label: int) -> str:
    rgb = colorsys.hls_to_rgb(label * _GOLDEN % 1, (0.3, 0.55, 0.8)[label % 3], 0.7)
    return hex_color([round(255 * value) for value in rgb])


DISTINCT = [*_FIRST.split(), *map(_later, range(11, MOST_SHARED_CLASSES + 1))]
"""From label 1."""
