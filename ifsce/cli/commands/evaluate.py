"""Score a folder of masks against reference segmentations."""

import argparse
import json
from typing import Any

from ifsce.cli import text
from ifsce.cli.options import declare_settings, given_settings
from ifsce.settings import RunSettings


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("masks", metavar="MASKS", help="a folder of masks, or a run's output folder")
    parser.add_argument("--truth", required=True, metavar="DIR", help="references, named like the masks")
    parser.add_argument("--json", action="store_true", help="print JSON, with each image's scores too")
    declare_settings(parser, lambda name: name in ("ignore_label", "workers", "quiet", "max_pixels"))


def call(arguments: argparse.Namespace) -> int:
    from ifsce.flows.jobs.scoring import overall
    from ifsce.flows.scores.evaluation import evaluate

    verdicts, unused = evaluate(arguments.masks, arguments.truth, RunSettings.of(given_settings(arguments)))
    scores = overall(verdict.scores for verdict in verdicts)
    unscored = {verdict.path: verdict.reason for verdict in verdicts if not verdict.scores}
    if arguments.json:
        each = {v.path: _of_one(v.scores) for v in verdicts if v.scores}
        print(json.dumps(scores | {"unscored": unscored, "unused": unused, "per_image": each}, indent=2))
    else:
        print(text.scores_line(scores), *text.failure_lines(unscored), sep="\n")
        if unused:
            print(f"No mask for {text.count(len(unused), 'reference')}, such as {text.printable(unused[0])}.")
    return 0 if all(verdict.scores or verdict.is_empty for verdict in verdicts) else 1


def _of_one(scores: dict[str, Any]) -> dict[str, Any]:
    keys = "class", "truth", "iou", "area_error"
    classes = [dict(zip(keys, row, strict=True)) for row in scores.get("classes", ())]
    return {name: scores[name] for name in text.SCORES} | {"classes": classes}
