"""Fitted classes, as far as applying them goes. Whether they were clustered or taught makes no difference."""

import json
import pkgutil
from dataclasses import dataclass, field
from functools import lru_cache
from importlib import import_module
from typing import Annotated, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ifsce.pipeline.collection import kinds
from ifsce.pipeline.compiled.arrays import Bytes1, Doubles1, Doubles2, Ints1, Unsigned
from ifsce.pipeline.pixels.picture import Picture


@dataclass(frozen=True, eq=False)
class Adaptation:
    """A model's class for each unit of an image. In a format 1 store, the units are those of a histogram."""

    labels: Bytes1
    """(units,), from 0."""
    memberships: Annotated[NDArray[np.float16], 2]
    """(units, k): each row sums to 1, or to 0 where no class explains the unit."""
    unexplained: Doubles1
    """(1,): the share of the pixels that no class explains."""


@dataclass(frozen=True, eq=False)
class Classified(Adaptation):
    """The same, over units of its own. The fewer they are, the cheaper `index` is to store."""

    index: Unsigned
    """(rows, columns): the unit of each pixel from 1, or 0 where it is left out."""
    counts: Ints1
    """(units,): pixels."""
    tones: Doubles1 = field(default_factory=lambda: np.zeros(0))
    """The picture's `Tones`, which the stage adds."""


class Model(Protocol):
    """Hashable, equal when its content is, and cheap to pickle."""

    def __hash__(self) -> int: ...

    @property
    def k(self) -> int: ...

    @property
    def margin(self) -> int:
        """The pixels beyond a window on which its labels depend."""

    @property
    def grid(self) -> int:
        """A window that starts on a multiple of this gives the whole image's labels."""

    @property
    def colors(self) -> Doubles2:
        """(k, 3): each class's usual value of `Picture.rgb`. Smoothing measures contrast by them."""

    def classify(self, picture: Picture) -> Classified:
        """A picture with no kept pixel has no units."""

    def content(self) -> dict[str, Any]:
        """Plain JSON. Its `kind` names the module in `kinds` that reads it."""


def model_text(model: Model) -> str:
    """The form in which a model is a stage's option, and so a part of its key."""
    return json.dumps(model.content(), sort_keys=True)


@lru_cache(maxsize=4)
def model_of(text: str) -> Model:
    """Raises ValueError, with a clause that says what is wrong."""
    content = json.loads(text)
    kind = content.get("kind") if isinstance(content, dict) else None
    if kind not in [module.name for module in pkgutil.iter_modules(kinds.__path__)]:
        raise ValueError(f"this release has no model of the kind {kind!r}; upgrade ifsce")
    model: Model = import_module(f"{kinds.__name__}.{kind}").read(content)
    return model
