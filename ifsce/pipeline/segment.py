"""Segment one image in memory."""

from functools import lru_cache, reduce
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ifsce.errors import ImageError, UsageError
from ifsce.pipeline.collection.palette import Palette
from ifsce.pipeline.methods import method_for
from ifsce.pipeline.pixels.checks import checked_image, chosen_channels, kept_by, without_alpha
from ifsce.pipeline.pixels.crop import inside_crop
from ifsce.pipeline.result import Result
from ifsce.pipeline.stages import Method, records_after
from ifsce.settings import Settings

_MOST_LIKELY_CHANNELS = 16


def segment(
    image: ArrayLike,
    k: int | str | None = None,
    *,
    mask: ArrayLike | None = None,
    alpha: bool = True,
    palette: str | PathLike[str] | None = None,
    **options: Any,
) -> Result:
    """Divide an image into `k` colour classes; by default, into as many as it seems to have.

    `image` is (rows, columns) or (rows, columns, channels), of any real type. Three channels are RGB. A
    second or fourth one is alpha, unless `alpha` is false or `channels` chooses it. Pixels are left out where
    alpha is under half, a value is NaN, or `mask`, (rows, columns), is zero. `options` are the command's
    settings, such as `method`, `channels`, `range`, `crop` and `seed`.
    `palette` is a run's `palette.json`, whose classes are then used.

    Raises UsageError for a bad setting, and ImageError for an array that cannot be used.
    """
    settings = _settings(options if k is None else {"k": k, **options})
    shared = _read_palette(palette).checked(settings) if palette else None
    return apply(method_for(settings, shared), *_chosen(image, mask, alpha, settings), alpha=False)


def _chosen(
    image: ArrayLike, mask: ArrayLike | None, alpha: bool, settings: Settings
) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
    """The channels and the pixels to use, as a run's reader gives them."""
    values = checked_image(image)
    rows, columns, count = values.shape
    if rows <= 4 < min(columns, count) and count > _MOST_LIKELY_CHANNELS:
        raise ImageError(
            f"The image's shape is {values.shape}, so its channels seem to come first; "
            "put them last, with numpy.moveaxis(image, 0, -1)."
        )
    keeps = [None if mask is None else kept_by(mask, (rows, columns))]
    if alpha and count not in (settings.channels or ()):
        values, opaque = without_alpha(values, is_sure=False)
        keeps.append(opaque)
    if settings.channels:
        values = chosen_channels(values, settings.channels)
    if settings.crop:
        keeps.append(inside_crop(settings.crop, (rows, columns)))
    given = [keep for keep in keeps if keep is not None]
    return values, reduce(np.logical_and, given) if given else None


def _read_palette(path: str | PathLike[str]) -> Palette:
    try:
        file = Path(path).expanduser().read_bytes()
    except OSError as error:
        raise UsageError(f"{path} cannot be read ({error.strerror}); give a run's palette.json.") from None
    return Palette.decode(file, str(path))


def _settings(options: dict[str, Any]) -> Settings:
    """Checking takes a few percent of a small image's time, so it is done once for plain values."""
    plain = "config" not in options and {*map(type, options.values())} <= {bool, int, float, str, type(None)}
    return _checked(**options) if plain else Settings.of(options)


@lru_cache(maxsize=32, typed=True)
def _checked(**options: Any) -> Settings:
    return Settings.of(options)


def apply(method: Method, image: ArrayLike, mask: ArrayLike | None = None, *, alpha: bool = True) -> Result:
    """Run every stage of a method in memory."""
    root = method.stages["picture"]
    records = {root: root.compute(image, mask, alpha=alpha, **root.options)}
    records = records_after(method, records)
    del records[root]
    result = Result(method, records.__getitem__)
    _ = result.labels
    return result
