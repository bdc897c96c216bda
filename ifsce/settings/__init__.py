"""Every setting, declared once.

The command's flags, the config file's keys and the Python keywords all follow from these fields. A method
hands a stage the settings that it needs, and those make the stage's key.
"""

import difflib
import pkgutil
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

from ifsce.errors import UsageError
from ifsce.settings import values
from ifsce.settings.config import read_config
from ifsce.settings.declaration import parse_fields, setting
from ifsce.settings.measures import MeasureSettings
from ifsce.settings.pixels import PixelSettings
from ifsce.settings.values import auto_or, number, one_of, whole

# One module is one method. They are listed and not imported, so that `--help` loads no numba.
METHODS = tuple(
    module.name.replace("_", "-")
    for module in pkgutil.iter_modules([Path(__file__).parents[1] / "pipeline" / "methods"])
    if not module.name.startswith("_")
)
MOST_SHARED_CLASSES = 32


def _tile_size(value: Any) -> int:
    return int(one_of("512", "1024", "2048", "4096")(value))


@dataclass(frozen=True, kw_only=True)
class Settings(PixelSettings):
    """What decides the labels of an image. None stands for `auto`, or for not given."""

    k: int | None = setting(
        None, auto_or(whole(1, 4096)), "N|auto", "classes per image (default: auto)", refits=True
    )
    method: str = setting("ifsce", one_of(*METHODS), "NAME", f"one of {', '.join(METHODS)}")
    space: str | None = setting(
        None,
        auto_or(one_of("rgb", "lab")),
        "auto|rgb|lab",
        "where colours are compared (default: auto)",
        refits=True,
    )
    threshold: float | None = setting(
        None,
        auto_or(number(16, 200_000)),
        "auto|NUMBER",
        "the JND threshold, a squared RGB distance (default: auto)",
        refits=True,
    )
    detail: float | None = setting(
        None, number(0, 1), "0..1", "for regions, instead of k: 0 is coarse and 1 is fine (default: 0.5)"
    )
    smooth: bool = setting(False, values.switch, "", "remove speckle from colour classes")
    seed: int = setting(0, whole(0, 2**32 - 1), "N", "the seed of every random choice", refits=True)
    max_k: int = setting(
        8, whole(2, 32), "N", "the most classes that automatic k may find", advanced=True, refits=True
    )
    fuzzifiers: tuple[float, ...] = setting(
        (1.1, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0, 7.0, 10.0),
        values.fuzzifiers,
        "M,M,...",
        "the values of m1 and m2; every pair m1 < m2 is fitted",
        advanced=True,
    )
    best_pairs: int = setting(
        3, whole(1, 32), "N", "the pairs that each validity index sends to the ensemble", advanced=True
    )
    landmarks: int = setting(
        64, whole(8, 2048), "N", "the most landmark bins in the Nyström blocks", advanced=True
    )
    sigma: float | None = setting(
        None,
        auto_or(number(0.01, 10_000)),
        "auto|NUMBER",
        "for njw and nystrom, the width of the Gaussian kernel, as a colour distance (default: auto)",
        advanced=True,
    )

    def __post_init__(self) -> None:
        parse_fields(self)

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """Check users' names and values. `config` names a TOML file of more, which the others override."""
        known = [declared.name for declared in fields(cls)]
        if "config" in options:
            given = dict(options)
            file = given.pop("config")
            options = given if file is None else read_config(file, cls.paths()) | given
        for name in options:
            if name not in known:
                close = difflib.get_close_matches(name, known, n=1)
                advice = f"did you mean {close[0]!r}?" if close else f"the settings are {', '.join(known)}."
                raise UsageError(f"There is no setting {name!r}; {advice}")
        return cls(**options)

    @classmethod
    def paths(cls) -> list[str]:
        """The names of the settings that are locations."""
        return [each.name for each in fields(cls) if each.metadata["form"].endswith(("DIR", "FILE"))]

    def check_shareable(self) -> None:
        """Refuse what cannot go with a collection's classes."""
        if self.method != "ifsce":
            raise UsageError(f"{self.method} has no collection classes; leave out method.")
        if (self.k or 1) > MOST_SHARED_CLASSES:
            raise UsageError(f"A collection has at most {MOST_SHARED_CLASSES} classes; choose a smaller k.")

    def as_dict(self) -> dict[str, Any]:
        """The settings as users would write them; `of` reads this back."""
        automatic = {declared.name for declared in fields(self) if "auto" in declared.metadata["form"]}
        plain = {
            name: list(value) if isinstance(value, tuple) else value for name, value in vars(self).items()
        }
        return plain | {name: "auto" for name in automatic if plain[name] is None}


@dataclass(frozen=True, kw_only=True)
class RunSettings(MeasureSettings, Settings):
    """Those, and what a run over files needs besides."""

    classes: str | None = setting(
        None,
        one_of("image", "collection"),
        "image|collection",
        "classes of each image alone (default), or the same classes in every image",
    )
    palette: str | None = setting(
        None, values.location, "FILE", "apply the classes in an earlier run's palette.json"
    )
    examples: str | None = setting(
        None, values.location, "DIR", "learn the classes from strokes, named like the images", refits=True
    )
    refit: bool = setting(
        False, values.switch, "", "fit the collection's classes again, to the present images", incidental=True
    )
    mask: str | None = setting(
        None,
        values.location,
        "DIR|FILE",
        "masks named like the images, or one for all, black where pixels are left out",
        refits=True,
    )
    planes: str = setting(
        "each",
        one_of("each", "max", "mean"),
        "each|max|mean",
        "a z-stack as separate images, or projected",
        refits=True,
    )
    level: int = setting(0, whole(0, 64), "N", "the level of a pyramid, where 0 is full size", refits=True)
    truth: str | None = setting(None, values.location, "DIR", "score against these reference segmentations")
    sample: int | None = setting(
        None,
        whole(1, 2**31),
        "N",
        "try the settings on N images, drawn at random",
        refits=True,
        incidental=True,
    )
    prune: bool = setting(
        False, values.switch, "", "allow dropping many results whose images are gone", incidental=True
    )
    workers: int | None = setting(
        None,
        auto_or(whole(0, 1024)),
        "N|auto",
        "local worker processes; 0 works in this process (default: auto, up to one per core)",
        incidental=True,
    )
    scheduler: str | None = setting(
        None,
        values.location,
        "ADDRESS",
        "use this Dask cluster: tcp://HOST:PORT, tls://HOST:PORT or a file",
        incidental=True,
    )
    track: bool = setting(False, values.switch, "", "record the run on a Prefect server", incidental=True)
    quiet: bool = setting(False, values.switch, "", "show no progress", incidental=True)
    ignore_label: int | None = setting(
        None, whole(0, 2**24 - 1), "N", "a label that means 'not marked' in references", advanced=True
    )
    batch_size: int = setting(
        256, whole(1, 4096), "N", "the most images in one checkpoint", advanced=True, incidental=True
    )
    tile_size: int = setting(
        2048,
        _tile_size,
        "512|1024|2048|4096",
        "the side of the tiles of an image over 100 megapixels",
        advanced=True,
        incidental=True,
    )
    max_pixels: int = setting(
        300_000_000,
        whole(1, 2**31 - 1),
        "N",
        "refuse images with more pixels than this",
        advanced=True,
        incidental=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_measures()
        # Here, and without its value, so that a password reaches no record or message.
        if re.fullmatch(r".*@[^/]*:\d+/?", self.scheduler or ""):
            raise UsageError(
                "A scheduler's address takes no user or password; use tls:// and Dask's settings."
            )
        if self.palette and (self.classes == "image" or self.refit):
            raise UsageError("A palette fixes the collection's classes; leave out classes and refit.")
        if self.examples and (self.classes == "image" or self.palette):
            raise UsageError("Examples teach the collection's classes; leave out classes and palette.")
        is_shared = self.palette or self.examples
        object.__setattr__(self, "classes", self.classes or ("collection" if is_shared else "image"))
        if self.classes == "image":
            if self.refit:
                raise UsageError("refit is for collection classes; set classes to collection.")
        else:
            self.check_shareable()
