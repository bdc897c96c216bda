"""How a run was made: the settings that decided its results, and the command that repeats it."""

import os
import posixpath
import shlex
import subprocess
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

from ifsce.pipeline.pixels.scale import EIGHT_BITS
from ifsce.pipeline.stages import Method
from ifsce.settings import RunSettings
from ifsce.settings.declaration import flag_of
from ifsce.storage.backends.folders import Folder
from ifsce.storage.outputs.documents import PALETTE
from ifsce.storage.store.catalog import Catalog

_VALUES_SHOWN = 4
_INPUTS = "report/inputs.txt"


def _typed(value: object) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(_typed, value))
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def _given(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those that differ from their defaults."""
    usual = RunSettings().as_dict()
    return {name: value for name, value in settings.items() if value != usual.get(name, value)}


def arguments(summary: Mapping[str, Any], out: Folder, **changes: Any) -> list[str]:
    """What follows `ifsce` to repeat a run, with some settings changed. One-off switches are left out."""
    settings = summary["settings"] | {"refit": False, "prune": False, "quiet": False} | changes
    words = [
        "run",
        *(summary.get("inputs", [summary["input"]]) or [out.locate(_INPUTS)]),
        "--out",
        out.location,
    ]
    for name, value in _given(settings).items():
        flag, text = flag_of(name), _typed(value)
        if value is not None:
            words += [flag] if value is True else [f"{flag}={text}"] if text[:1] == "-" else [flag, text]
    return words


def with_edits(out: Folder, summary: Mapping[str, Any]) -> dict[str, Any]:
    """The settings to change so that a run takes OUT's own palette, which `--palette` would replace."""
    return {"palette": out.locate(PALETTE)} if summary["settings"].get("palette") else {}


def list_inputs(out: Folder, catalog: Catalog, summary: Mapping[str, Any]) -> None:
    """Write the file that stands for the inputs in `arguments`, if they were too many for the summary."""
    if not summary.get("inputs", True):
        files = dict.fromkeys(posixpath.join(catalog.root, item.file_path) for item in catalog.items)
        out.replace(_INPUTS, "".join(f"{file}\n" for file in files).encode(errors="surrogateescape"))


def command(words: Sequence[str]) -> str:
    """As this system's shell takes it."""
    return (subprocess.list2cmdline if os.name == "nt" else shlex.join)(["ifsce", *words])


def settings_used(catalog: Catalog, summary: Mapping[str, Any], method: Method | None) -> list[list[str]]:
    """The name and value of each setting that was given, or that a stage or the classes' fit took.

    Where the run chose for itself, the value says what it chose.
    """
    settings = summary["settings"]
    taken: dict[str, Any] = {"method": None, "classes": None, "k": None}
    for stage in method.stages.values() if method else ():
        taken |= stage.options
    if catalog.palette and not settings.get("palette"):
        taken |= {"seed": settings["seed"], "max_k": settings["max_k"] if settings["k"] == "auto" else None}
    chosen = _chosen(catalog)
    given, rows = _given(settings), []
    for setting in fields(RunSettings):
        name, value = setting.name, settings.get(setting.name)
        if name not in given and (name not in taken | chosen or value is False):
            continue
        if setting.metadata["incidental"] and name != "sample":
            continue
        if value in (None, "auto") and taken.get(name) is not None:
            value = taken[name]
        elif value in (None, "auto"):
            value = _choices(chosen[name]) if chosen.get(name) else None
        elif name not in given and name not in ("method", "classes") and taken.get(name) is None:
            value = None  # such as `max_k`, which a stage leaves empty when k is given
        if value is not None:
            rows.append([name, "on" if value is True else _typed(value)])
    return rows


def _chosen(catalog: Catalog) -> dict[str, Counter[str]]:
    """For the settings that a run may leave open, the number of images with each value."""
    done = [(item, item.outcome) for item in catalog.items if item.outcome and item.outcome.pixels]
    chosen = {"k": Counter(map(str, sorted(len(outcome.pixels) for _, outcome in done)))}
    shared = catalog.palette or {}
    scales = [item.scale for item, _ in done if item.scale] if not shared else [shared.get("scale")]
    chosen["range"] = Counter(
        " and ".join(f"{low:g} to {high:g}" for low, high in scale["ranges"])
        for scale in scales
        if scale and scale != EIGHT_BITS.content()
    )
    chosen["pixel_size"] = Counter(
        f"{item.pixel_size[1] * 1e6:.6g} um" for item, _ in done if item.pixel_size
    )
    chosen["light"] = Counter([shared["light"]] if shared.get("light") in ("fixed", "follow") else [])
    return chosen


def _choices(counts: Mapping[str, int]) -> str:
    """`counts` has the number of images for each value."""
    if len(counts) == 1:
        return f"{next(iter(counts))} (automatic)"
    usual = dict(Counter(counts).most_common(_VALUES_SHOWN))
    parts = [f"{value} in {number:,}" for value, number in counts.items() if value in usual]
    if rest := sum(counts.values()) - sum(usual.values()):
        parts.append(f"others in {rest:,}")
    return f"{', '.join(parts)} (automatic, by image)"
