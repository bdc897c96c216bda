"""How a method is declared: as stages, which `segment` runs in memory and a run checkpoints."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_type_hints

_RECIPES: dict[Callable[..., Any], tuple[str, int]] = {}


def recipe[Function: Callable[..., Any]](name: str, version: int = 1) -> Callable[[Function], Function]:
    """Name what a stage's function computes. Checkpoints go by this name, so the code may move or be renamed.

    Raise `version` whenever the same input would give another record.
    """

    def register(function: Function) -> Function:
        _RECIPES[function] = name, version
        return function

    return register


@dataclass(frozen=True, eq=False)
class Stage:
    """One step for one image: `compute(*records of the parents, **options)`.

    `compute` returns a *record*: a dataclass whose fields are all NumPy arrays, named by its return
    annotation. It is a `recipe`, and must be deterministic. It sees no setting but its options, so none can
    be missing from the key.
    """

    name: str
    compute: Callable[..., Any]
    parents: tuple[Stage, ...]
    options: Mapping[str, Any]
    cheap: bool = False  # it is computed whenever it is needed, and never stored

    @property
    def is_stored(self) -> bool:
        return bool(self.parents) and not self.cheap

    @cached_property
    def key(self) -> str:
        """Equal for stages that give equal records, so methods and settings share their checkpoints."""
        parents = [parent.key for parent in self.parents]
        parts = [self.name, *_RECIPES[self.compute], self.options, parents]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]

    @cached_property
    def record(self) -> Any:
        """The class of what `compute` returns."""
        return get_type_hints(self.compute)["return"]


@dataclass(frozen=True, eq=False)
class Method:
    """A graph of stages, with different names.

    Its root, the only stage with no parents, is `picture`: it takes the image and its mask, and is never
    stored. The record of `units` has an `index` that maps each pixel to a unit (a colour bin, say), and
    that of `final` is a `Classes` over those units.
    """

    units: Stage
    final: Stage

    @cached_property
    def stages(self) -> dict[str, Stage]:
        """Every stage by name, parents first."""
        found: dict[str, Stage] = {}

        def visit(stage: Stage) -> None:
            for parent in stage.parents:
                visit(parent)
            found.setdefault(stage.name, stage)

        visit(self.final)
        return found


def records_after(method: Method, known: Mapping[Stage, Any]) -> dict[Stage, Any]:
    """Those records, and all that follow from them, computed in memory."""
    records = dict(known)
    for stage in method.stages.values():
        if stage.parents and stage not in records:
            records[stage] = stage.compute(*(records[parent] for parent in stage.parents), **stage.options)
    return records
