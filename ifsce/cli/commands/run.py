"""Segment images. The same command again resumes, or takes in new and changed files."""

import argparse
from typing import TYPE_CHECKING

import ifsce
from ifsce.cli import text
from ifsce.cli.options import declare_inputs, declare_settings, given_settings
from ifsce.flows.classes import teach_summary
from ifsce.flows.steps import summary_lines

if TYPE_CHECKING:
    from ifsce.flows.reading_back.open_run import Run


def declare(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s INPUT... --out OUT [settings]"
    declare_inputs(parser)
    parser.add_argument("--out", required=True, help="the folder for masks, tables and checkpoints")
    declare_settings(parser)


def call(arguments: argparse.Namespace) -> int:
    run = ifsce.run(arguments.inputs, arguments.out, **given_settings(arguments))
    print("\n".join(_closing_summary(run)))
    return 1 if run.failures or run.summary.get("unmeasured") else 0


def _closing_summary(run: Run) -> list[str]:
    summary = run.summary
    images = text.count(sum(summary["images"].values()), "image")
    lines = [f"{images} in {summary['timings']['total']:.1f} s: {summary_lines.of_run(summary)}."]
    if summary["passed_over"]:
        lines.append(f"Passed over, as not images: {text.count(summary['passed_over'], 'file')}.")
    if "classes" in summary:
        file = run.settings.palette or "palette.json"  # the copy in OUT gives way to a given one
        advice = f"See them with `ifsce review`; name or merge them there, or in {file}."
        lines.append(text.printable(f"Classes: {', '.join(summary['classes'])}. {advice}"))
    lines += teach_summary.lines(summary)
    lines += summary_lines.flagged(summary["flagged"])
    if "scores" in summary:
        lines.append(text.scores_line(summary["scores"]))
        if unscored := summary["images"]["ok"] - summary["scores"]["images"]:
            lines.append(f"Not scored: {text.count(unscored, 'image')}; images.csv gives the reasons.")
    if failures := text.first_failure_lines(run.failures, "; `ifsce status` lists them all"):
        lines += ["Failed:", *failures]
    asked = {"fractions": "classes" in summary, "zones": run.settings.zones, "objects": run.settings.objects}
    tables = ", ".join(["areas.csv", *(f"{name}.csv" for name in asked if asked[name]), "images.csv"])
    return [
        *lines,
        f"Results are in {text.printable(run.out)}: masks/, {tables} and report/index.html.",
    ]
