"""Show a run's progress and failures, while it runs or afterwards."""

import argparse

from ifsce.cli import text
from ifsce.flows.steps import summary_lines


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("out", metavar="OUT", help="the run's output folder")


def call(arguments: argparse.Namespace) -> int:
    from ifsce.storage.backends.locations import open_folder
    from ifsce.storage.store.commits import Store
    from ifsce.storage.store.heartbeat import Heartbeat, is_running

    store = Store.open(open_folder(arguments.out))
    running = is_running(store)
    beat = Heartbeat.load(store) or Heartbeat(started="at an unknown time")
    finished = beat.step == "finished"
    state = "Running" if running else "Finished" if finished else "Stopped before the end"
    print(f"{state}; started {beat.started}.")
    done = sum(beat.images.values())
    print(f"{done:,} of {text.count(beat.total, 'image')} done: {summary_lines.by_status(beat.images)}.")
    for line in (*summary_lines.flagged(beat.flagged), *beat.notices, *filter(None, [beat.refusal])):
        print(text.printable(line))
    if beat.earlier:
        print("Notices of earlier runs:", *(f"  {text.printable(line)}" for line in beat.earlier), sep="\n")
    if beat.failures:
        print("Failed:", *text.failure_lines(beat.failures), sep="\n")
    if not (running or finished):
        print("Repeat the `ifsce run` command to resume.")
    return 1 if beat.failures or not (running or finished) else 0
