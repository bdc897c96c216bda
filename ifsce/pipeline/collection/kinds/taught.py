"""Taught classes: a small network on each pixel's colour, texture and surroundings."""

from base64 import b64decode, b64encode
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from ifsce.errors import ImageError
from ifsce.pipeline.collection.codes import BORDERS, STEPS, from_codes
from ifsce.pipeline.collection.fields import as_given, fields, list_of
from ifsce.pipeline.collection.model import Classified
from ifsce.pipeline.compiled.arrays import Doubles2
from ifsce.pipeline.pixels.picture import Picture
from ifsce.pipeline.taught.familiar import LOOKS, Familiar
from ifsce.pipeline.taught.features import GRID, KINDS, MARGIN, blocks, pyramid
from ifsce.pipeline.taught.network import Network
from ifsce.settings import MOST_SHARED_CLASSES, values

_FEATURES = 1  # the version of the features. Stored networks need theirs, so a change needs a new number
_LEADS = np.log(BORDERS / (1 - BORDERS)).astype(np.float32)


class Taught(NamedTuple):
    k: int
    bands: int
    """The channels that it needs, or 0 for grey or colour."""
    hidden: int
    numbers: str
    """The arrays of a `Network` and a `Familiar`, and the colours: little-endian float32, in base 64."""
    accuracy: tuple[float | None, ...] = ()
    """For each class, the share of its strokes that was right in images left out of a fit, if known."""

    @classmethod
    def of(cls, network: Network, familiar: Familiar, colors: Doubles2, bands: int) -> Self:
        numbers = np.concatenate([array.ravel() for array in (*network, *familiar, colors)]).astype("<f4")
        return cls(len(colors), bands, len(network.inner), b64encode(numbers.tobytes()).decode())

    @property
    def margin(self) -> int:
        return MARGIN

    @property
    def grid(self) -> int:
        return GRID

    @property
    def colors(self) -> Doubles2:
        return _parsed(self)[2]

    @property
    def network(self) -> Network:
        return _parsed(self)[0]

    def content(self) -> dict[str, Any]:
        return {"kind": "taught", "features": _FEATURES} | self._asdict() | {"accuracy": list(self.accuracy)}

    def classify(self, picture: Picture) -> Classified:
        """Left-out pixels still count as the surroundings of others."""
        if (bands := bands_of(picture)) != self.bands:
            theirs, ours = (f"{each} bands" if each else "grey or colour" for each in (bands, self.bands))
            raise ImageError(f"The classes were taught on images of {ours}, and this one is of {theirs}.")
        network, familiar, _ = _parsed(self)
        codes = np.empty(picture.keep.shape, np.uint16)
        for block in blocks(picture.channels.shape):
            levels = pyramid(picture.channels[block.padded], not bands)
            found = network.codes(levels, _LEADS)
            if (strange := familiar.strange(levels)) is not None:
                labels = (found[strange] - 1) // (self.k * len(STEPS))
                found[strange] = 1 + labels * (self.k + 1) * len(STEPS)
            codes[block.core] = found[block.inner]
        return from_codes(codes.reshape(-1), picture.keep, self.k)


def bands_of(picture: Picture) -> int:
    return 0 if picture.bands is None else picture.bands.shape[2]


def read(content: dict[str, Any]) -> Taught:
    if content.get("features") != _FEATURES:
        raise ValueError("this release does not know the features of its model; upgrade ifsce")
    share = values.number(0, 1)
    parsers: dict[str, values.Parser] = {
        "kind": as_given,
        "features": as_given,
        "k": values.whole(1, MOST_SHARED_CLASSES),
        "bands": values.whole(0, 4096),
        "hidden": values.whole(1, 256),
        "numbers": str,
        "accuracy": list_of(lambda value: None if value is None else share(value), 0, MOST_SHARED_CLASSES),
    }
    model = Taught(*fields(content, parsers, "the model")[2:])
    try:
        _parsed(model)
    except ValueError:
        raise ValueError("'numbers' in the model must be as ifsce wrote them") from None
    return model


@lru_cache(maxsize=4)
def _parsed(model: Taught) -> tuple[Network, Familiar, Doubles2]:
    k, hidden, count = model.k, model.hidden, model.bands or 3
    shapes = (
        (hidden, len(KINDS) * count),
        (hidden,),
        (k, hidden),
        (k,),
        (LOOKS, 2 * count),
        (2 * count,),
        (k, 3),
    )
    numbers = np.frombuffer(b64decode(model.numbers, validate=True), "<f4").astype(np.float32)
    if hidden % 4 or not np.isfinite(numbers).all():
        raise ValueError
    parts = np.split(numbers, np.cumsum([np.prod(shape) for shape in shapes[:-1]]))
    *network, looks, reach, colors = map(np.reshape, parts, shapes, strict=True)
    return Network(*network), Familiar(looks, reach), colors.astype(float)
