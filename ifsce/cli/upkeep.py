"""Wording that `verify` and `clean` share."""

import sys

from ifsce.cli.text import count


def say_waiting() -> None:
    print("A run is using this folder; waiting for it to end.", file=sys.stderr, flush=True)


def amount(files: int, size: int) -> str:
    power = min((len(str(size)) - 1) // 3, 4)
    volume = f"{size / 1000**power:,.1f} {' kMGT'[power]}B" if power else count(size, "byte")
    return f"{volume} in {count(files, 'file')}"
