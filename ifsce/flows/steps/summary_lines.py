"""A run's counts in words, the same on the terminal and in Prefect's UI."""

from collections.abc import Mapping
from typing import Any

from ifsce.errors import count


def by_status(images: Mapping[str, int]) -> str:
    """Such as `5 ok, 1 failed`."""
    return ", ".join(f"{number:,} {status}" for status, number in images.items() if number or status == "ok")


def flagged(images: int) -> list[str]:
    """A sentence, if there are any."""
    return [f"Flagged for a look: {count(images, 'image')}; images.csv gives the reasons."] if images else []


def of_run(summary: Mapping[str, Any]) -> str:
    """From the content of `run.json`: `5 ok, 1 failed (2 segmented, 3 reused)`."""
    *_, last = (counts for name, counts in summary["stages"].items() if name != "measures")
    return f"{by_status(summary['images'])} ({last['computed']:,} segmented, {last['reused']:,} reused)"
