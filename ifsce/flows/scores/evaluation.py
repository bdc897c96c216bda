"""Scoring any folder of masks, whichever program made them."""

from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

from ifsce.errors import ImageError, UsageError
from ifsce.flows.jobs.reading import read_file
from ifsce.flows.jobs.scoring import Judge, check_flat
from ifsce.flows.plan import cut
from ifsce.flows.progress import Progress
from ifsce.flows.workers.pool import Pool, Work
from ifsce.settings import RunSettings
from ifsce.storage.backends.folders import Folder
from ifsce.storage.backends.locations import Location, absolute, is_within, open_folder, resolved, split
from ifsce.storage.inputs.labels import decode_labels
from ifsce.storage.inputs.references import References, list_labels
from ifsce.storage.outputs import masks
from ifsce.storage.store.commits import Store

# One job takes about as long as starting a cluster, which a single job does without.
_JOB_FILES, _JOB_BYTES = 2000, 8_000_000

Pairing = tuple[str, list[str]]  # a mask, and its references


class Scored(NamedTuple):
    path: str
    scores: dict[str, Any]
    reason: str  # why there are none
    is_empty: bool = False  # every pixel is left out, which is no fault


class Evaluation(NamedTuple):
    masks: list[Scored]
    unused: list[str]  # the references that pair with no mask


def evaluate(location: Location, truth: Location, settings: RunSettings) -> Evaluation:
    """`location` is a folder of masks, or the OUT of a run."""
    folder = open_folder(location)
    if folder.is_folder(masks.FOLDER) and Store(folder).exists():
        folder = folder / masks.FOLDER
    parent, name = split(folder.location)
    ours = name == masks.FOLDER and Store(parent).exists()  # even those that somebody has corrected
    # One folder may lie inside the other, and a file must not then be scored against itself.
    here, there = resolved(folder.location), resolved(absolute(truth))
    inner = there.removeprefix(here).strip("/") if is_within(there, here) else ""
    entries = [e for e in list_labels(folder.location, "masks") if not (inner and is_within(e.path, inner))]
    if not entries:
        raise UsageError(f"There are no masks in {location}, apart from the references.")
    paths = [entry.path for entry in entries]
    references = References(truth, "truth", paths, folder.location, distinct=here != there)
    pairings = [(path, [entry.path for entry in references.of(path)]) for path in paths]
    judge = Judge(references.folder, settings)
    work = Work[Pairing, list[Scored]](
        "evaluate",
        lambda some: partial(_judge_all, folder, ours, judge, some),
        lambda pairing: [Scored(pairing[0], {}, "The file crashes its worker.")],
    )
    sizes = (sum(file.size for file in (entry, *references.of(entry.path))) for entry in entries)
    pieces = list(cut(pairings, [min(1, max(1 / _JOB_FILES, size / _JOB_BYTES)) for size in sizes]))
    verdicts = []
    with ExitStack() as resources, Progress(settings.quiet).bar("Scoring", len(paths)) as advance:
        for some in Pool(settings, None, resources).map(work, pieces, slight=len(pieces) == 1):
            verdicts += some
            advance(len(some))
    used = {path for _, paired in pairings for path in paired}
    unused = [entry.path for entry in references.entries if entry.path not in used]
    return Evaluation(sorted(verdicts, key=lambda verdict: verdict.path), unused)


def _judge_all(folder: Folder, ours: bool, judge: Judge, pairings: list[Pairing]) -> list[Scored]:
    return [_judge(folder, ours, judge, *pairing) for pairing in pairings]


def _judge(folder: Folder, ours: bool, judge: Judge, path: str, references: list[str]) -> Scored:
    try:
        data = read_file(folder, path)
        labels, *others = decode_labels(data, max_pixels=judge.settings.max_pixels)
        check_flat(labels)
    except ImageError as error:
        return Scored(path, {}, str(error))
    if others:
        return Scored(path, {}, f"The file holds {len(others) + 1} segmentations; save each in its own.")
    # Most other programs count their classes from 0.
    left_out = 0 if ours or masks.is_untouched(data) else None
    if left_out == 0 and not labels.any():
        return Scored(path, {}, "Every pixel is left out.", is_empty=True)
    return Scored(path, *judge.score(labels, references, left_out))
