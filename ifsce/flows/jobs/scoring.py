"""Scoring one image against its reference files, and summing up a collection."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ifsce.errors import ImageError
from ifsce.flows.jobs.reading import read_file
from ifsce.pipeline import metrics
from ifsce.settings import RunSettings
from ifsce.storage.backends.folders import Folder
from ifsce.storage.inputs.labels import decode_labels
from ifsce.storage.store.catalog import NOT_SCORED

Verdict = tuple[dict[str, Any], str]  # the scores, or none and the reason

_ROWS_JUDGED, _MANY_VALUES, _MOST_LONE = 64, 32, 0.05


@dataclass(frozen=True)
class Judge:
    truth: Folder
    settings: RunSettings

    def references(self, paths: Sequence[str]) -> list[NDArray[Any]]:
        if not paths:
            raise ImageError("It has no reference in the truth folder.")
        found = []
        for path in paths:
            try:
                found += decode_labels(read_file(self.truth, path), max_pixels=self.settings.max_pixels)
                check_flat(found[-1])
            except ImageError as error:
                raise ImageError(f"Its reference {path} cannot be used. {error}") from None
        return list(map(self._with_void, found))

    def _with_void(self, reference: NDArray[Any]) -> NDArray[Any]:
        """A colour-coded file that happens to hold only greys is read as grey, where white is 255."""
        void = self.settings.ignore_label or 0
        grey, tint = divmod(void, 0x010101)
        if tint or not grey or reference.max() > 255:
            return reference
        return np.where(reference == grey, np.int32(void), reference)

    def score(self, labels: NDArray[Any], paths: Sequence[str], left_out: int | None = 0) -> Verdict:
        try:
            return self.against(labels, self.references(paths), left_out)
        except ImageError as error:
            return {}, f"{NOT_SCORED} {error}"

    def against(
        self, labels: NDArray[Any], references: list[NDArray[Any]], left_out: int | None = 0
    ) -> Verdict:
        try:
            return metrics.score(labels, references, left_out=left_out, void=self.settings.ignore_label), ""
        except ImageError as error:
            return {}, f"{NOT_SCORED} {error}"


def check_flat(labels: NDArray[Any]) -> None:
    """Refuse a picture: it has many values, and many pixels that differ from all four of their neighbours."""
    rows = np.arange(1, len(labels) - 1, len(labels) // _ROWS_JUDGED + 1)
    middle = labels[rows, 1:-1]
    neighbours = labels[rows - 1, 1:-1], labels[rows + 1, 1:-1], labels[rows, :-2], labels[rows, 2:]
    lone = middle[np.logical_and.reduce([middle != each for each in neighbours])]
    if lone.size > _MOST_LONE * middle.size and len(np.unique(lone)) > _MANY_VALUES:
        raise ImageError(
            "The file looks like a photograph, or labels drawn over one; "
            "save the labels alone, with one flat colour for each class."
        )


def overall(scores: Iterable[metrics.Scores]) -> dict[str, Any]:
    """The scores of a collection, the number of `images` that have any, and those of its `classes`."""
    scored = [each for each in scores if each]
    pooled = metrics.pooled(scored) if scored else {}
    figures = {name: pooled.get(name) for name in metrics.NAMES}
    return figures | {"images": len(scored), "classes": metrics.pooled_classes(scored)}
