"""Free abandoned attempts, and checkpoints that the latest run does not use."""

import argparse

from ifsce.cli import text


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("out", metavar="OUT", help="the run's output folder")


def call(arguments: argparse.Namespace) -> int:
    from ifsce.storage.backends.locations import open_folder
    from ifsce.storage.store.clean import clean

    freed = clean(open_folder(arguments.out), text.say_waiting)
    if kinds := [kind for kind, _ in freed.sizes.most_common() if freed.files[kind]]:
        print(f"Freed {text.amount(freed.files.total(), freed.sizes.total())}:")
        print(*(f"  {kind}: {text.amount(freed.files[kind], freed.sizes[kind])}" for kind in kinds), sep="\n")
    else:
        print("There is nothing to free.")
    if freed.caution:
        print(freed.caution)
    return 0
