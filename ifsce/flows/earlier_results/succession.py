"""How a run takes the place of the last one in OUT: what it refuses, what it keeps, and what it says."""

from collections.abc import Callable, Collection
from dataclasses import fields, replace
from posixpath import join

from ifsce.errors import UsageError, count
from ifsce.flows.discovery import inputs
from ifsce.flows.earlier_results.dropped import Dropped, dropped_results
from ifsce.settings import RunSettings
from ifsce.settings.declaration import flag_of
from ifsce.storage.backends.folders import Entry, Folder
from ifsce.storage.backends.locations import absolute
from ifsce.storage.outputs import documents, masks, replaced
from ifsce.storage.store.catalog import Catalog, Item


def with_absolute_paths(settings: RunSettings) -> RunSettings:
    """The same settings, in a form that means the same from any working folder."""
    given = {name: getattr(settings, name) for name in settings.paths()} | {"zones": settings.zone_files}
    return replace(settings, **{name: absolute(path) for name, path in given.items() if path})  # type: ignore[arg-type]


def changed_settings(old: RunSettings, new: RunSettings) -> list[str]:
    """Those that decide results, each as `-k 3 is now 2`."""
    before, now = with_absolute_paths(old).as_dict(), new.as_dict()
    names = (each.name for each in fields(new) if not each.metadata["incidental"])
    return [
        f"{flag_of(name)} was {_typed(before[name])} and is now {_typed(now[name])}"
        for name in names
        if before[name] != now[name]
    ]


def _typed(value: object) -> str:
    if isinstance(value, list):
        return ",".join(map(_typed, value))
    if value is None or isinstance(value, bool):
        return {None: "not given", True: "on", False: "off"}[value]
    return f"{value:g}" if isinstance(value, float) else str(value)


class Succession:
    def __init__(self, out: Folder, old: Catalog, settings: RunSettings, root: str) -> None:
        self._out, self._old, self._settings, self._root = out, old, settings, root
        self._changes = changed_settings(RunSettings.of(old.settings), settings) if old.prefixes else []
        self._dropped = Dropped([], "")
        self._unsampled: set[str] = set()
        self._done: set[str] = set()
        self.sample = settings.sample
        """The size of the sample that OUT will hold, or None if it will hold a whole collection."""

    def choose(self, listed: list[Entry], sampled: list[Entry]) -> list[Entry]:
        """The run's images. A sample is added to the results that OUT has from the same settings."""
        if self.sample is None or not self._old.prefixes:
            return sampled
        by_path = {entry.path: entry for entry in listed}
        by_place = {join(self._root, path): entry for path, entry in by_path.items()}
        earlier = {item.file_path for item in self._old.items}
        # By its place, or else as if the input folder had moved.
        again = {
            path: now
            for path in earlier
            if (now := by_place.get(join(self._old.root, path)) or by_path.get(path))
        }
        if self._changes:
            self._unsampled = set(again)
            return sampled
        self.sample = self._old.settings["sample"] and max(self.sample, self._old.settings["sample"])
        painted = {entry.path for entry in self._out.walk(masks.FOLDER)}
        done = [i for i in self._old.items if i.file_path in again and (i.outcome or i.mask_path in painted)]
        self._done = {again[item.file_path].path + item.path.removeprefix(item.file_path) for item in done}
        return sorted({*sampled, *(again[item.file_path] for item in done)})

    def choose_planes(self, items: list[Item]) -> list[Item]:
        """The same for the planes of the chosen files, each of which counts as an image."""
        if self._settings.sample is None:
            return items
        chosen = {item.path for item in inputs.sampled(items, self._settings.sample, self._settings.seed)}
        return [item for item in items if item.path in chosen or item.path in self._done]

    def check(self, items: Collection[Item]) -> None:
        """Refuse to drop many results unasked. One trial on a sample may always follow another."""
        before = self._old.settings
        self._dropped = gone, alarm = dropped_results(
            self._old,
            self._root,
            items,
            spared=self._unsampled if before.get("sample") else (),
            same_planes=before.get("planes", "each") == self._settings.planes,
        )
        if not alarm or self._settings.prune:
            return
        places = {join(self._old.root, item.file_path) for item in gone}
        failed = next((i for i in items if i.outcome and join(self._root, i.file_path) in places), None)
        advice = "check the input and that its drive is connected, or choose another output folder"
        if failed and failed.outcome:
            cause, advice = (
                f"they now fail, as {failed.path} does: {failed.outcome.reason.rstrip('.')}",
                "put that right",
            )
        elif self._unsampled.issuperset(item.file_path for item in gone):
            cause, advice = "it tries other settings on a sample", "give the trial another output folder"
        else:
            cause = "they are no longer among its inputs, or cannot be read"
        raise UsageError(
            f"This run would drop the results of {count(len(gone), 'image')} ({alarm}), since {cause}. "
            f"Nothing was changed; {advice}, or add --prune to drop them."
        )

    def announce(self, new: Catalog, notify: Callable[[str], None]) -> None:
        """Say what the run is about to replace, and keep the tables that it would be hard to get back."""
        old, (gone, alarm) = self._old, self._dropped
        sentences = []
        if self._changes:
            sentences.append(f"The settings have changed: {'; '.join(self._changes)}.")
        elif old.prefixes not in ({}, new.prefixes) and not (old.settings["refit"] and self._settings.refit):
            cause = (
                "The classes have changed"
                if old.format == new.format and old.palette != new.palette
                else "ifsce has changed"
            )
            sentences.append(f"{cause}, so every result is made again.")
        keeps = bool(sentences or alarm)
        if gone:
            example = f"{'such as ' * (len(gone) > 1)}{gone[0].path}"
            sentences.append(f"Dropped the results of {count(len(gone), 'image')}, {example}.")
        if keeps and (kept := documents.keep_results(self._out, with_palette=old.palette != new.palette)):
            place = self._out.locate(replaced.FOLDER)
            sentences.append(f"The previous tables are kept in {place}, with {kept} in their names.")
        if sentences:
            notify(" ".join(sentences))
