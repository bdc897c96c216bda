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

Verdict = tuple[dict[str, float], str]  # the scores, or none and the reason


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


def overall(scores: Iterable[metrics.Scores]) -> dict[str, Any]:
    """The scores of a collection, and the number of `images` that have any."""
    scored = [each for each in scores if each]
    pooled = metrics.pooled(scored) if scored else {}
    return {name: pooled.get(name) for name in metrics.NAMES} | {"images": len(scored)}
