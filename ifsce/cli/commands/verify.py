"""Check every stored byte. What is damaged is redone by the next run."""

import argparse
import sys
import time

from ifsce.cli import text

_PROGRESS_SECONDS = 5.0


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("out", metavar="OUT", help="the run's output folder")


def call(arguments: argparse.Namespace) -> int:
    from ifsce.storage.backends.locations import open_folder
    from ifsce.storage.store.verify import verify

    last = time.monotonic()

    def progress(share: float) -> None:
        nonlocal last
        if time.monotonic() - last > _PROGRESS_SECONDS:
            last = time.monotonic()
            print(f"Checking: {share:.0%}", file=sys.stderr, flush=True)

    verdict = verify(open_folder(arguments.out), text.say_waiting, progress)
    for damage in verdict.damage:
        print(text.printable(f"{damage.path} {damage.fault}."))
    found = text.count(len(verdict.damage), "fault") if verdict.damage else "all is sound"
    print(f"Checked {text.amount(verdict.files, verdict.size)}: {found}.")
    if verdict.edited:
        print(f"Edited since the run, and left alone: {text.count(verdict.edited, 'mask')}.")
    if not verdict.is_withdrawn:
        print("The folder cannot be written; verify it again when it can, so that a run redoes the damage.")
    elif verdict.damage:
        print("Repeat the `ifsce run` command to redo what is damaged.")
    return 1 if verdict.damage else 0
