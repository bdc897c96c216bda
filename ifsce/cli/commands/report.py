"""Rebuild the review page, with the pictures that the run had no time for."""

import argparse

from ifsce.cli import text
from ifsce.cli.options import declare_settings, given_settings
from ifsce.errors import UsageError
from ifsce.settings import RunSettings


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("out", metavar="OUT", help="the run's output folder")
    parser.add_argument(
        "--pictures", type=int, metavar="N", help="draw only the N least confident images (default: all)"
    )
    declare_settings(parser, lambda name: name in ("workers", "scheduler", "quiet"))


def call(arguments: argparse.Namespace) -> int:
    from ifsce.flows.steps.reporting import rebuild

    if arguments.pictures is not None and arguments.pictures < 0:
        raise UsageError(f"pictures must be 0 or more, not {arguments.pictures}.")
    report = rebuild(arguments.out, RunSettings.of(given_settings(arguments)), arguments.pictures)
    if faults := text.first_failure_lines(report.faults):
        print("No pictures could be made of:", *faults, sep="\n")
    pictured = f"pictures of {report.pictured:,} of {text.count(report.images, 'image')}"
    print(f"The review page has {pictured}: {text.printable(report.location)}")
    return 1 if faults else 0
