"""Which class each value in a folder of examples stands for, however the strokes were drawn and saved."""

import colorsys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from io import BytesIO
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL.PngImagePlugin import PngImageFile

from ifsce.errors import UsageError
from ifsce.settings import MOST_SHARED_CLASSES
from ifsce.storage.inputs.examples import NAMES, Named
from ifsce.storage.inputs.labels import LabelFile
from ifsce.storage.inputs.sources import Window

_SIDE = 1024  # of the windows in which a file too large to hold is read
_BLACK, _WHITE, _GREYS = 0, 0xFFFFFF, 0x010101
_CRISP = 8  # a file with no more values than this has no soft edges
_ALIKE = 16  # colours that differ by no more in any channel are one
_BACKDROP = 0.8  # white over this share of every file may be the paper, and not a class

Refusal = Callable[[str, str], UsageError]


class Survey(NamedTuple):
    """What one file holds."""

    counts: Counter[int]
    """The pixels of each value that marks a class."""
    is_paint: bool
    """The values are colours, 0xRRGGBB, and not numbers."""
    is_on_white: bool
    palette: dict[int, int]
    """An indexed PNG's colours."""
    windows: list[Window]
    """Those with a mark."""


def survey(file: LabelFile, data: bytes | None, *, by_window: bool) -> Survey:
    """`data` is the file's content, if it is a PNG."""
    rows, columns = file.shape
    side = _SIDE if by_window else max(file.shape)
    counts, solid, windows = Counter[int](), Counter[int](), []
    palette, clear = _palette(data) if data else ({}, 0)
    is_layer, largest, zeros = False, 0, 0
    for top, left in product(range(0, rows, side), range(0, columns, side)):
        values = file.labels(window := Window(top, left, min(side, rows - top), min(side, columns - left)))
        if not values.any():
            continue
        is_layer, largest = is_layer or bool(values.min() < 0), max(largest, int(values.max()))
        is_marked = values >= 0 if is_layer else values != clear
        counts.update(found := _census(values[is_marked]))
        solid.update(_census(values[1:, 1:][is_marked[1:, 1:] & _is_solid(values)]))
        windows += [window] * bool(found)
        zeros += 0 if is_layer or clear else values.size - sum(found.values())
    if len(counts) > _CRISP and largest > MOST_SHARED_CLASSES:
        # A soft brush leaves a fringe of blends, none of which fills squares of four pixels.
        counts = Counter({value: n for value, n in counts.items() if solid[value] > max(n / 8, 3)}) or counts
    if clear:  # an editor's palette, whose order means nothing
        return Survey(counts, True, False, palette, windows)
    is_paint = not palette and (file.is_colored or (is_layer and not 0 < largest <= MOST_SHARED_CLASSES))
    if is_paint and not file.is_colored:
        palette = {value: value * _GREYS for value in counts}
    is_on_white = not is_layer and counts[_WHITE if is_paint else 255] > _BACKDROP * rows * columns
    if not (is_paint and is_layer):  # where black is a colour like any other, as it is on white
        counts[_BLACK] = zeros * (is_paint and is_on_white)
    return Survey(+counts, is_paint, is_on_white, palette, windows)


def _is_solid(values: NDArray[Any]) -> NDArray[np.bool_]:
    """For each square of four pixels, whether they are equal."""
    corner = values[1:, 1:]
    return np.asarray(
        (corner == values[:-1, 1:]) & (corner == values[1:, :-1]) & (corner == values[:-1, :-1])
    )


def _census(values: NDArray[Any]) -> dict[int, int]:
    found, counts = np.unique(values, return_counts=True)
    return dict(zip(found.tolist(), counts.tolist(), strict=True))


def _palette(data: bytes) -> tuple[dict[int, int], int]:
    """An indexed PNG's colours, and the one index that is transparent, or else 0."""
    if not data.startswith(b"\x89PNG") or (image := PngImageFile(BytesIO(data))).mode != "P":
        return {}, 0
    colors = np.reshape(image.getpalette() or [], (-1, 3)) @ [1 << 16, 1 << 8, 1]
    alphas = image.info.get("transparency", 0)
    clear = alphas if isinstance(alphas, int) else max(alphas.find(0), 0)
    return dict(enumerate(colors.tolist())), clear


class Legend(NamedTuple):
    classes: dict[str, dict[int, int]]
    """For each file, the class of each value, from 1."""
    colors: list[int | None]
    """Each class's colour in the files, if it has one."""
    remark: str
    """How the classes were numbered, unless the files say so themselves."""

    def strokes(self, path: str, values: NDArray[Any]) -> NDArray[np.uint8]:
        strokes = np.zeros(values.shape, np.uint8)
        for value, label in self.classes[path].items():
            strokes[values == value] = label
        return strokes


def legend(surveys: Mapping[str, Survey], names: Sequence[Named], refusal: Refusal) -> Legend:
    """Numbers up to 32 are the classes. Larger ones count in rising order, and colours by their hue."""
    surveys = {path: each for path, each in surveys.items() if each.counts}
    numbered = {path: each for path, each in surveys.items() if not each.is_paint}
    values = sorted({value for each in numbered.values() for value in each.counts})
    is_ranked = bool(values) and values[-1] > MOST_SHARED_CLASSES
    if is_ranked and _is_paper(numbered, len(values), names, refusal):
        values.remove(255)
    number = {value: label if is_ranked else value for label, value in enumerate(values, 1)}
    classes = {path: {v: number[v] for v in each.counts if v in number} for path, each in numbered.items()}
    colors = {
        label: each.palette[value]
        for path, each in numbered.items()
        for value, label in classes[path].items()
        if value in each.palette
    } | {label: line.color for label, line in enumerate(names, 1) if line.color is not None}
    said = [str(value) for value in values] * is_ranked

    if painted := {path: each for path, each in surveys.items() if each.is_paint}:
        if not (colors or numbered):
            found = _distinct(painted)
            if _is_paper(painted, len(found), names, refusal):
                found.remove(_nearest(_WHITE, found))
            colors = dict(enumerate(sorted(found, key=_hue), 1))
            said = [f"#{color:06x}" for color in colors.values()]
        classes |= {path: _matched(path, each, colors, refusal) for path, each in painted.items()}

    k = _checked(classes, names, refusal)
    called = [line.name for line in names] or [f"class {label}" for label in range(1, k + 1)]
    pairs = ", ".join(f"{value} is {name}" for value, name in zip(said, called, strict=False))
    return Legend(
        classes, [colors.get(label) for label in range(1, k + 1)], pairs and f"In the examples, {pairs}."
    )


def _is_paper(surveys: Mapping[str, Survey], found: int, names: Sequence[Named], refusal: Refusal) -> bool:
    """Whether white is unmarked. It might as well be a whole mask's largest class, so the names decide."""
    if not all(each.is_on_white for each in surveys.values()):
        return False
    if not names:
        raise refusal(
            min(surveys), f"is mostly white, which may be a class or not; list the classes in {NAMES}"
        )
    return found > len(names)


def _distinct(surveys: Mapping[str, Survey]) -> list[int]:
    """The commonest of each set of colours that are alike."""
    counts, found = Counter[int](), list[int]()
    for each in surveys.values():
        for value, count in each.counts.items():
            counts[each.palette.get(value, value)] += count
    for color, _ in counts.most_common(8 * MOST_SHARED_CLASSES):
        found += [color] * all(_distance(color, other) > _ALIKE for other in found)
    return found


def _matched(path: str, file: Survey, colors: Mapping[int, int], refusal: Refusal) -> dict[int, int]:
    labels, matched = {color: label for label, color in colors.items()}, {}
    for value in file.counts:
        color = file.palette.get(value, value)
        if labels and _distance(color, nearest := _nearest(color, list(labels))) <= _ALIKE:
            matched[value] = labels[nearest]
        elif not (file.is_on_white and _distance(color, _WHITE) <= _ALIKE):
            advice = f"end each line of {NAMES} with its class's colour, as in 'leaf #00ff00'"
            raise refusal(path, f"has the colour #{color:06x}, which is no class's; {advice}")
    return matched


def _checked(classes: Mapping[str, Mapping[int, int]], names: Sequence[Named], refusal: Refusal) -> int:
    """The number of classes."""
    where = {label: path for path in sorted(classes, reverse=True) for label in classes[path].values()}
    if not where:
        raise refusal("", "has no strokes; mark at least two classes")
    k = max(where)
    if k > MOST_SHARED_CLASSES:
        raise refusal(where[k], f"brings the classes to more than {MOST_SHARED_CLASSES}; give each one value")
    if len(where) == 1:
        others = " and the other examples" * (len(classes) > 1)
        raise refusal(
            where[k], f"{others} mark{'s' * (not others)} only one class; mark the background too".strip()
        )
    if names and k > len(names):
        raise refusal(where[k], f"has class {k}, but {NAMES} names only {len(names)}; add a line for it")
    for label in sorted(set(range(1, max(k, len(names)) + 1)) - where.keys()):
        if names:
            raise refusal(
                NAMES, f"names {names[label - 1].name!r}, class {label}, which has no stroke; mark it"
            )
        raise refusal(where[k], f"has class {k}, but class {label} has no stroke; number them without a gap")
    return k


def _rgb(color: int) -> bytes:
    return (color & _WHITE).to_bytes(3)


def _distance(one: int, other: int) -> int:
    return max(abs(a - b) for a, b in zip(_rgb(one), _rgb(other), strict=True))


def _nearest(color: int, others: Sequence[int]) -> int:
    return min(others, key=lambda other: _distance(color, other))


def _hue(color: int) -> tuple[float, float]:
    """Red, yellow, green, blue and purple, and then greys from dark to light."""
    hue, saturation, value = colorsys.rgb_to_hsv(*_rgb(color))
    return ((hue + 1 / 18) % 1 if saturation > 0.2 else 1), value
