"""A worker's main job: take a batch of images through every stage, commit, and paint the masks."""

import errno
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from ifsce.flows.jobs.checkpoints import Lineage
from ifsce.flows.jobs.image_batch import Attempt, ImageBatch
from ifsce.flows.jobs.scoring import Judge
from ifsce.pipeline.collection.flags import flag
from ifsce.pipeline.result import Result
from ifsce.settings.values import hex_color
from ifsce.storage.backends.folders import Folder
from ifsce.storage.inputs.sources import Georeference
from ifsce.storage.outputs.mask_files import write_mask
from ifsce.storage.outputs.masks import encode_mask
from ifsce.storage.store.catalog import Item, Outcome
from ifsce.storage.store.heartbeat import Claim

# The faults of one mask's name. Any other, such as a full disk, stops the run.
_BAD_NAME = (errno.ENAMETOOLONG, errno.EISDIR, errno.ENOTDIR, errno.EILSEQ, errno.EINVAL)


@dataclass(frozen=True)
class Done:
    outcomes: dict[str, Outcome]  # by path
    computed: Counter[str]  # images, by stage


class _Segmented(NamedTuple):
    outcome: Outcome
    mask: bytes


@dataclass(frozen=True)
class Segmenting:
    """Safe to repeat, and to run twice at once."""

    batch: ImageBatch
    judge: Judge | None
    claim: Claim

    def __call__(self) -> Done:
        attempts = self.batch.each(self._segment)
        done = Done({}, Counter())
        for each, outcome in zip(attempts, self.batch.out.each(self._paint, attempts), strict=True):
            done.outcomes[each.item.path] = outcome
            if outcome.status != "failed":
                done.computed.update(each.computed)
        return done

    def _segment(self, item: Item, lineage: Lineage) -> _Segmented:
        method = self.batch.method
        result = Result(method, lineage.record)
        outcome = _outcome(result)
        if self.judge and result.k:
            outcome.scores, outcome.reason = self.judge.score(result.labels, item.truth)
        if result.k:
            outcome.unexplained, reason = flag(method, lineage.record)
            outcome.reason = " ".join(filter(None, [reason or result.reason, outcome.reason]))
        if item.mask_path.endswith(".tif"):
            from ifsce.storage.outputs.tiff_masks import encode_tiff_mask

            return _Segmented(outcome, encode_tiff_mask(result.labels, result.colors, georeference_of(item)))
        return _Segmented(outcome, encode_mask(result.labels, result.colors))

    def _paint(self, attempt: Attempt[_Segmented]) -> Outcome:
        if attempt.answer is None:
            return Outcome("failed", attempt.reason)
        outcome, mask = attempt.answer
        return with_mask(outcome, self.batch.out, attempt.item, mask, self.claim)


def georeference_of(item: Item) -> Georeference | None:
    return Georeference(*item.georeference) if item.georeference else None


def with_mask(
    outcome: Outcome, out: Folder, item: Item, mask: bytes | Iterable[bytes], claim: Claim
) -> Outcome:
    """Write the mask, and give its stamp to the outcome; or else fail the image, if its name is at fault."""
    try:
        outcome.mask_stamp = write_mask(out, item.mask_path, mask, claim.check)
    except OSError as error:
        if error.errno not in _BAD_NAME:
            raise
        return Outcome("failed", f"Its mask cannot be written: {error.strerror}; rename the file.")
    return outcome


def _outcome(result: Result) -> Outcome:
    height, width = result.labels.shape
    if not result.k:
        return Outcome("empty", "Every pixel is left out.", width, height)
    return Outcome(
        "ok",
        width=width,
        height=height,
        confidence=result.mean_confidence,
        validity=result.validity,
        pixels=result.pixels.tolist(),
        bounds=result.bounds.round(6).tolist(),
        colors=list(map(hex_color, result.colors.tolist())),
    )
