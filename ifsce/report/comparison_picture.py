"""A contact sheet: a row for each image, and a column for each way of segmenting it."""

import io
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont
from PIL.PngImagePlugin import PngInfo

_SIDE, _GAP, _LINE = 300, 10, 22
_ALIKE = 40  # in each channel. Borders everywhere would hide the colours of speckled classes
_DARK = 90  # a border lightens a colour whose mean is below this, and darkens any other
_SIGNATURE = "ifsce compare"


class Tile(NamedTuple):
    image: Image.Image
    caption: str = ""


def _shrunk(pixels: NDArray[Any]) -> NDArray[Any]:
    """The nearest pixels, so that labels stay labels."""
    scale = _SIDE / max(pixels.shape[:2])
    rows, columns = (
        np.linspace(0, n - 1, max(1, round(n * scale))).round().astype(int) for n in pixels.shape[:2]
    )
    return np.asarray(pixels[np.ix_(rows, columns)])


def _tile(colors: NDArray[Any], keep: NDArray[np.bool_], caption: str) -> Tile:
    """Pixels that are left out show a chequerboard."""
    squares = (np.indices(colors.shape[:2]) // 6).sum(axis=0) % 2
    board = np.array([[255], [215]], np.uint8)[squares]
    return Tile(Image.fromarray(np.where(_shrunk(keep)[..., None], colors, board)), caption)


def photograph(rgb: NDArray[Any], keep: NDArray[np.bool_]) -> Tile:
    small = Image.fromarray(rgb).resize(_shrunk(keep).shape[::-1], reducing_gap=2)
    return _tile(np.asarray(small), keep, "")


def segments(rgb: NDArray[Any], keep: NDArray[np.bool_], labels: NDArray[Any], caption: str = "") -> Tile:
    """Each label in the mean colour of its kept pixels, with a border where two colours are alike."""
    colors, small = _shrunk(rgb), _shrunk(labels)
    index, kept = np.unique(small.reshape(-1), return_inverse=True)[1], _shrunk(keep).reshape(-1)
    sums = np.stack([np.bincount(index, colors[..., c].reshape(-1) * kept) for c in range(3)], axis=1)
    means = np.rint(sums / np.maximum(np.bincount(index, kept), 1)[:, None]).astype(np.uint8)
    flat, border = means[index].reshape(colors.shape), np.zeros(small.shape, bool)
    for here, there in (np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1]):
        alike = np.abs(flat[here].astype(int) - flat[there]).max(axis=2) < _ALIKE
        border[here] |= alike & (small[here] != small[there])
    shaded = np.where(flat.mean(axis=2, keepdims=True) < _DARK, flat // 2 + 110, flat // 2)
    return _tile(np.where(border[..., None], shaded, flat), keep, caption)


def draw(rows: Mapping[str, Mapping[str, Tile]]) -> bytes:
    """A PNG of the tiles, given by row and then by column. A row's name goes under its first tile."""
    columns = max((list(tiles) for tiles in rows.values()), key=len)
    heights = [max(tile.image.height for tile in tiles.values()) + _LINE + _GAP for tiles in rows.values()]
    page = Image.new("RGB", (len(columns) * (_SIDE + _GAP) + _GAP, sum(heights) + _LINE + 2 * _GAP), "white")
    pen, small, large = ImageDraw.Draw(page), ImageFont.load_default(13), ImageFont.load_default(17)
    lefts = {name: _GAP + column * (_SIDE + _GAP) for column, name in enumerate(columns)}
    for name, left in lefts.items():
        pen.text((left, _GAP), name, "black", large)
    top = _LINE + 2 * _GAP
    for (row, tiles), height in zip(rows.items(), heights, strict=True):
        shown = "".join(char if char.isprintable() else "?" for char in row[-40:])
        for name, tile in tiles.items():
            corner = (lefts[name] + tile.image.width, top + tile.image.height)
            pen.rectangle([(lefts[name] - 1, top - 1), corner], outline="#bbb")  # for white images
            page.paste(tile.image, (lefts[name], top))
            caption = shown if name == columns[0] else tile.caption
            pen.text((lefts[name], top + tile.image.height + 4), caption, "#444", small)
        top += height
    file, notes = io.BytesIO(), PngInfo()
    notes.add_text("Software", _SIGNATURE)
    page.save(file, "PNG", pnginfo=notes)
    return file.getvalue()


def is_sheet(data: bytes) -> bool:
    return f"tEXtSoftware\0{_SIGNATURE}".encode() in data[:100]
