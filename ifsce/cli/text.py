"""Wording that the commands share."""

import sys
from collections.abc import Mapping
from typing import Any

from ifsce.errors import visible

SCORES = {"accuracy": "accuracy", "miou": "mIoU", "pri": "PRI", "voi": "VoI", "covering": "covering"}


def printable(text: str) -> str:
    """Escape what a terminal would obey, or could not show, in a user's file names."""
    encoding = sys.stdout.encoding or "utf-8"
    return visible(text).encode(encoding, "backslashreplace").decode(encoding)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def tally(images: Mapping[str, int]) -> str:
    return ", ".join(f"{number:,} {status}" for status, number in images.items() if number or status == "ok")


def failure_lines(failures: Mapping[str, str]) -> list[str]:
    return [printable(f"  {path}: {reason}") for path, reason in sorted(failures.items())]


def scores_line(scores: Mapping[str, Any]) -> str:
    figures = ", ".join(f"{title} {scores[name]:.4f}" for name, title in SCORES.items() if scores["images"])
    return f"Scored {count(scores['images'], 'image')}{': ' if figures else ''}{figures}."
