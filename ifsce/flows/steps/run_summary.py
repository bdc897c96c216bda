"""The content of `run.json`."""

import platform
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version
from typing import Any

import ifsce
from ifsce.errors import StoreError
from ifsce.flows.jobs.scoring import overall
from ifsce.flows.workers.remote import LIBRARIES
from ifsce.pipeline.clustering import mcla
from ifsce.pipeline.collection.flags import UNEXPLAINED
from ifsce.storage.backends.folders import Folder
from ifsce.storage.backends.locations import Location, absolute
from ifsce.storage.outputs.documents import SUMMARY, parse_summary
from ifsce.storage.store.catalog import Catalog
from ifsce.storage.store.heartbeat import Heartbeat

_MOST_INPUTS = 200


def earlier_work(out: Folder) -> dict[str, float]:
    """The `work` of the last finished run."""
    with suppress(FileNotFoundError, StoreError, KeyError):
        return dict(parse_summary(out, out.read(SUMMARY))["work"])
    return {}


def summarise(
    catalog: Catalog,
    heartbeat: Heartbeat,
    *,
    named: Sequence[Location],
    passed_over: int,
    timings: Mapping[str, float],
    computed: Counter[str],
    earlier: Mapping[str, float],
) -> dict[str, Any]:
    """`computed` counts images by stage, and `earlier` is the work that went into the results before."""
    results, has_worked = heartbeat.images["ok"] + heartbeat.images["empty"], any(computed.values())
    outcomes = [item.outcome for item in catalog.items if item.outcome]
    summary: dict[str, Any] = {
        "started": heartbeat.started,
        "input": catalog.root,
        "inputs": list(map(absolute, named)) if len(named) <= _MOST_INPUTS else None,
        "settings": catalog.settings,
        "versions": {"ifsce": ifsce.__version__, "python": platform.python_version()}
        | {name: version(name) for name in (*LIBRARIES, "distributed", "prefect")},
        "graph_cut": mcla.CUT,
        "timings": {step: round(seconds, 3) for step, seconds in timings.items()},
        "work": {
            "runs": earlier.get("runs", 0) + has_worked,
            "seconds": round(earlier.get("seconds", 0) + has_worked * timings["total"], 3),
        },
        "images": heartbeat.images,
        "flagged": heartbeat.flagged,
        "notices": heartbeat.notices,
        "passed_over": passed_over,
        "stages": {
            name: {"computed": computed[name], "reused": max(0, results - computed[name])}
            for name in (*catalog.prefixes, *["measures"] * bool(catalog.measures))
        },
    }
    if catalog.measures:
        summary["unmeasured"] = sum("reason" in (outcome.measures or ()) for outcome in outcomes)
    if catalog.palette:
        unexplained = sum((outcome.unexplained or 0) > UNEXPLAINED for outcome in outcomes)
        summary |= {"classes": catalog.names, "unexplained": unexplained}
    if catalog.settings["truth"]:
        summary["scores"] = overall(outcome.scores for outcome in outcomes)
    return summary
