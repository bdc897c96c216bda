"""Segment one image in memory."""

from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from ifsce.errors import UsageError
from ifsce.pipeline.collection.palette import Palette
from ifsce.pipeline.methods import method_for
from ifsce.pipeline.result import Result
from ifsce.pipeline.stages import Method, records_after
from ifsce.settings import Settings


def segment(
    image: ArrayLike,
    k: int | str | None = None,
    *,
    mask: ArrayLike | None = None,
    palette: str | PathLike[str] | None = None,
    **options: Any,
) -> Result:
    """Divide an image into `k` colour classes; by default, into as many as it seems to have.

    `image` is (rows, columns) or (rows, columns, channels): grey or RGB, with or without alpha, as bool,
    uint8, uint16 or floats in 0..1. Pixels are left out where alpha is under half or `mask`, (rows, columns),
    is zero. `options` are the command's settings, such as `method`, `space`, `threshold` and `seed`.
    `palette` is a run's `palette.json`, whose classes are then used.

    Raises UsageError for a bad setting, and ImageError for an array that cannot be used.
    """
    settings = _settings(options if k is None else {"k": k, **options})
    shared = _read_palette(palette).checked(settings) if palette else None
    return apply(method_for(settings, shared), image, mask)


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


def apply(method: Method, image: ArrayLike, mask: ArrayLike | None = None) -> Result:
    """Run every stage of a method in memory."""
    root = method.stages["picture"]
    records = {root: root.compute(image, mask, **root.options)}
    records = records_after(method, records)
    del records[root]
    result = Result(method, records.__getitem__)
    _ = result.labels
    return result
