"""A worker's main job: take a batch of images through every stage, commit, and paint the masks."""

import errno
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ifsce.errors import ImageError, StoreError, UsageError
from ifsce.flows.checkpoints import Batches, Checkpoints, CommitDamagedError, Lineage
from ifsce.flows.scoring import Judge
from ifsce.flows.survey import Source
from ifsce.pipeline.kernels import ensure_compiled
from ifsce.pipeline.methods import method_for
from ifsce.pipeline.result import Result
from ifsce.settings import RunSettings
from ifsce.storage.catalog import Item, Outcome
from ifsce.storage.folders import Folder
from ifsce.storage.heartbeat import Claim
from ifsce.storage.masks import encode_mask, mask_path
from ifsce.storage.outputs import write_mask
from ifsce.storage.store import Store

# The faults of one mask's name. Any other, such as a full disk, stops the run.
_BAD_NAME = (errno.ENAMETOOLONG, errno.EISDIR, errno.ENOTDIR, errno.EILSEQ, errno.EINVAL)


@dataclass(frozen=True)
class Done:
    items: list[Item]
    computed: Counter[str]  # images, by stage


@dataclass(frozen=True)
class Batch:
    """Safe to repeat, and to run twice at once."""

    source: Source
    judge: Judge | None
    out: Folder
    claim: Claim
    settings: RunSettings
    committed: Batches
    items: list[Item]

    def __call__(self) -> Done:
        ensure_compiled()
        store = Store(self.out)
        commits = [store.marker(shelf, batch) for shelf, names in self.committed.items() for batch in names]
        while True:
            checkpoints = Checkpoints(store, commits)
            try:
                segmented = [self._segment(checkpoints, item) for item in self.items]
            except CommitDamagedError as damage:
                store.revoke(damage.commit)
                commits.remove(damage.commit)
                continue
            if (rival := checkpoints.commit()) is None:
                break
            commits.insert(0, rival)  # go on from the winner's data
        done = Done([], Counter())
        painted = self.out.each(
            lambda pair: self._paint(pair[0], *pair[1][:2]), zip(self.items, segmented, strict=True)
        )
        for listed, outcome, (_, _, computed) in zip(self.items, painted, segmented, strict=True):
            done.items.append(item := replace(listed, outcome=outcome))
            if item.has_result:
                done.computed.update(computed)
        return done

    def _segment(self, checkpoints: Checkpoints, item: Item) -> tuple[Outcome, bytes, set[str]]:
        method = method_for(self.settings)
        lineage = Lineage(checkpoints, item.id, partial(self._picture, item))
        try:
            lineage.secure(method.final)
            result = Result(method, lineage.record)
            outcome = _outcome(result)
            if self.judge and result.k:
                outcome.scores, outcome.reason = self.judge.score(result.labels, item.truth)
            return outcome, encode_mask(result.labels, result.colors), lineage.computed
        except (StoreError, OSError):
            raise
        except (ImageError, UsageError) as error:
            reason = str(error)
        except MemoryError:
            reason = "The image does not fit in the worker's memory; use fewer workers."
        except Exception as error:  # not even a fault of ours may cost the other images their results
            reason = f"An unexpected {type(error).__name__} stopped this image: {error}"
        return Outcome("failed", reason), b"", set()

    def _picture(self, item: Item) -> Any:
        root = method_for(self.settings).stages["picture"]
        return root.compute(*self.source.pixels(item), **root.options)

    def _paint(self, item: Item, outcome: Outcome, mask: bytes) -> Outcome:
        if not mask:
            return outcome
        try:
            return replace(
                outcome, mask_stamp=write_mask(self.out, mask_path(item.path), mask, self.claim.check)
            )
        except OSError as error:
            if error.errno not in _BAD_NAME:
                raise
            return Outcome("failed", f"Its mask cannot be written: {error.strerror}; rename the file.")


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
        colors=[f"#{color.tobytes().hex()}" for color in result.colors],
    )
