"""Wording that the commands share."""

import sys
from collections.abc import Mapping
from typing import Any

from ifsce.errors import count as count
from ifsce.errors import visible

SCORES = {"accuracy": "accuracy", "miou": "mIoU", "pri": "PRI", "voi": "VoI", "covering": "covering"}
_FAILURES_SHOWN = 10


def printable(text: str) -> str:
    """Escape what a terminal would obey, or could not show, in a user's file names."""
    encoding = sys.stdout.encoding or "utf-8"
    return visible(text).encode(encoding, "backslashreplace").decode(encoding)


def amount(files: int, size: int) -> str:
    power = min((len(str(size)) - 1) // 3, 4)
    volume = f"{size / 1000**power:,.1f} {' kMGT'[power]}B" if power else count(size, "byte")
    return f"{volume} in {count(files, 'file')}"


def failure_lines(failures: Mapping[str, str]) -> list[str]:
    return [printable(f"  {path}: {reason}") for path, reason in sorted(failures.items())]


def first_failure_lines(failures: Mapping[str, str], advice: str = "") -> list[str]:
    """`advice` says where the others are."""
    lines, more = failure_lines(failures), len(failures) - _FAILURES_SHOWN
    return [*lines[:_FAILURES_SHOWN], f"  and {more:,} more{advice}."] if more > 0 else lines


def scores_line(scores: Mapping[str, Any]) -> str:
    """With a further line for each class of the references."""
    figures = ", ".join(f"{title} {scores[name]:.4f}" for name, title in SCORES.items() if scores["images"])
    lines = [f"Scored {count(scores['images'], 'image')}{': ' if figures else ''}{figures}."]
    for each in scores.get("classes", ()):
        name = f"#{each['truth']:06x}" if 2**16 <= each["truth"] < 2**24 else each["truth"]
        error = f"{each['area_error']:.2%} of the image (bias {each['area_bias']:+.2%})"
        lines.append(f"  True class {name}: IoU {each['iou']:.4f}, area off by {error}.")
    return "\n".join(lines)


def say_waiting() -> None:
    print("A run is using this folder; waiting for it to end.", file=sys.stderr, flush=True)
