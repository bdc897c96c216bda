"""How well the taught classes hold, and where more strokes would help: for `run.json`, and in words."""

import heapq
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

from ifsce.errors import visible

if TYPE_CHECKING:
    from ifsce.storage.store.catalog import Catalog

_SUGGESTED = 5


def summarised(catalog: Catalog, marked: Collection[str]) -> dict[str, Any]:
    """The images to mark next are the unmarked ones of least confidence, which is 0 where unexplained."""
    assert catalog.palette
    sureness = (
        (item.outcome.confidence, item.path)
        for item in catalog.items
        if item.outcome and item.outcome.confidence is not None and item.path not in marked
    )
    accuracy = catalog.palette["model"]["accuracy"]
    return {
        "marked": len(marked),
        "left_out_accuracy": [
            {"name": each["name"], "accuracy": accuracy[each["id"] - 1]}
            for each in catalog.palette["classes"]
        ],
        "mark_next": [path for _, path in heapq.nsmallest(_SUGGESTED, sureness)],
    }


def lines(summary: Mapping[str, Any]) -> list[str]:
    """From the content of `run.json`. There are none unless the run had examples."""
    if not (taught := summary.get("examples")):
        return []
    classes = taught["left_out_accuracy"]
    known = [f"{each['name']} {each['accuracy']:.0%}" for each in classes if each["accuracy"] is not None]
    unknown = [each["name"] for each in classes if each["accuracy"] is None]
    said = [
        ("Strokes that are right in images left out of the fit", known),
        ("Not checked, until marked in more images", unknown),
        ("Most useful to mark next", taught["mark_next"]),
    ]
    return [visible(f"{title}: {', '.join(words)}.") for title, words in said if words]
