"""What Prefect's UI shows of a run: a progress bar, logs and a summary with the failures."""

import contextvars
import textwrap
import threading
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from typing import Any, Self
from uuid import UUID

import httpx
from prefect import get_run_logger
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import ArtifactCreate, ArtifactUpdate
from prefect.exceptions import ObjectNotFound

from ifsce.errors import visible
from ifsce.flows.driver import Driver
from ifsce.flows.steps import summary_lines

_REFRESH_SECONDS = 2.0
# A schedule repeats its failures at every tick, and images.csv has them all.
_FAILURES_LOGGED, _FAILURES_LISTED = 20, 200
_REASON = textwrap.TextWrapper(64, " " * 8, " " * 8)  # the UI does not wrap code


def headline(summary: Mapping[str, Any]) -> str:
    return f"{summary_lines.of_run(summary)} in {summary['timings']['total']:.1f} s."


def tick_line(summary: Mapping[str, Any]) -> str:
    return visible(
        " ".join([headline(summary), *summary_lines.flagged(summary["flagged"]), *summary["notices"]])
    )


def markdown(summary: Mapping[str, Any], out: str, failures: Mapping[str, str]) -> str:
    """Users' text goes in indented code blocks, which nothing on a line can end or turn into markup."""
    lines = [
        f"**{headline(summary)}**",
        "",
        f"    Input:  {visible(summary['input'])}",
        f"    Output: {visible(out)}",
    ]
    if notices := [*summary_lines.flagged(summary["flagged"]), *summary["notices"]]:
        lines += ["", "### Notices", "", *(line for each in notices for line in _REASON.wrap(visible(each)))]
    if failures:
        lines += ["", "### Failed", ""]
        for path in sorted(failures)[:_FAILURES_LISTED]:
            lines += [f"    {visible(path)}", *_REASON.wrap(visible(failures[path]))]
    if len(failures) > _FAILURES_LISTED:
        lines += ["", f"And {len(failures) - _FAILURES_LISTED:,} more; `images.csv` lists them all."]
    lines += ["", "| Stage | Computed | Reused |", "| --- | --: | --: |"]
    lines += [f"| {name} | {n['computed']:,} | {n['reused']:,} |" for name, n in summary["stages"].items()]
    if scores := summary.get("scores"):
        lines += ["", "| Against the references | |", "| --- | --: |"]
        lines += [
            f"| {name} | {round(value, 4):,} |"
            for name, value in scores.items()
            if isinstance(value, int | float)
        ]
    return "\n".join(lines)


class Display:
    """It reports from a thread, so that a slow or absent server never holds up the images."""

    def __init__(self, driver: Driver, client: SyncPrefectClient, run_id: UUID) -> None:
        self._driver, self._client, self._run_id = driver, client, run_id
        self._logger = get_run_logger()
        self._logged = 0
        self._shown = driver.progress.position
        self._ended = threading.Event()
        self._thread = threading.Thread(
            target=contextvars.copy_context().run, args=(self._follow,), daemon=True
        )

    def __enter__(self) -> Self:
        self._bar = self._create(type="progress", data=0.0, description=self._shown.title)
        self._driver.progress.listener = lambda line: self._logger.info("%s", visible(line))
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._thread.join()

    def conclude(self, name: str) -> None:
        """Under one key, the UI lists the summaries of every run on an OUT."""
        driver = self._driver
        self._logger.info("%s", headline(driver.summary))
        text = markdown(driver.summary, driver.out.location, driver.heartbeat.failures)
        self._create(type="markdown", key=f"ifsce-{name}", data=text, description=headline(driver.summary))

    def _create(self, **artifact: Any) -> UUID:
        return self._client.create_artifact(ArtifactCreate(flow_run_id=self._run_id, **artifact)).id

    def _follow(self) -> None:
        while not self._ended.wait(_REFRESH_SECONDS):
            self._refresh()
        self._refresh()

    def _refresh(self) -> None:
        # A copy, since the driver adds to it meanwhile.
        failures = self._driver.heartbeat.failures.copy() if self._logged < _FAILURES_LOGGED else {}
        for path, reason in islice(failures.items(), self._logged, _FAILURES_LOGGED):
            self._logger.warning("%s failed: %s", visible(path), visible(reason))
            self._logged += 1
        position = self._driver.progress.position
        if self._driver.summary:
            total = sum(self._driver.summary["images"].values())
            position = position._replace(title="Finished", done=total, total=total)
        if position != self._shown:
            percent = round(100 * position.done / max(1, position.total), 1)
            with suppress(httpx.HTTPError, ObjectNotFound):
                update = ArtifactUpdate(data=percent, description=str(position))
                self._client.update_artifact(self._bar, update)
                self._shown = position
