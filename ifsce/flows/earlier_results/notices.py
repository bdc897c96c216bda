"""What a user must know of a run, even a quiet one. The heartbeat keeps it, so that a kill loses none."""

from ifsce.flows.progress import Progress
from ifsce.storage.backends.folders import Folder
from ifsce.storage.outputs import documents, replaced
from ifsce.storage.store.commits import Store
from ifsce.storage.store.heartbeat import Heartbeat

_PATHS_SHOWN = 5


class Notices:
    """OUT must be locked. From now on, whatever `progress` notifies is kept."""

    def __init__(self, out: Folder, heartbeat: Heartbeat, progress: Progress) -> None:
        self._out, self._heartbeat, self._progress = out, heartbeat, progress
        self._arrivals = replaced.Arrivals(out)
        progress.keeper = self._keep
        for notice in heartbeat.notices:  # of a stopped run, which nobody may have seen
            progress.notify(notice)

    def _keep(self, notice: str) -> None:
        if notice not in self._heartbeat.notices:
            self._heartbeat.notices.append(notice)
            self._heartbeat.save(Store(self._out))

    def conclude(self) -> None:
        """Name the edits that were moved."""
        documents.keep_edits(self._out, documents.of_last_run(self._out))
        if moved := self._arrivals.paths():
            more = f" and {len(moved) - _PATHS_SHOWN:,} more" if len(moved) > _PATHS_SHOWN else ""
            self._progress.notify(
                f"Moved to {self._out.locate(replaced.FOLDER)}/, as edited or unknown to ifsce: "
                f"{', '.join(moved[:_PATHS_SHOWN])}{more}."
            )

    def close(self) -> None:
        self._arrivals.mark_as_told()
