"""Which palette a run with collection classes uses, and keeping `palette.json` in OUT."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from typing import Any, NamedTuple

from ifsce.errors import UsageError, count
from ifsce.flows.classes.fit_sample import Origin
from ifsce.flows.fan_out import FanOut
from ifsce.flows.progress import Progress
from ifsce.pipeline.collection.palette import Palette
from ifsce.settings import RunSettings
from ifsce.storage.backends.folders import Folder
from ifsce.storage.backends.locations import absolute, split
from ifsce.storage.outputs import documents, replaced
from ifsce.storage.store.catalog import Catalog, Item


def fit_settings(settings: RunSettings) -> tuple[tuple[str, str], ...]:
    """Those that decide the classes. Folders move, so of a location only its presence counts."""
    plain = settings.as_dict()
    plain |= {name: bool(plain[name]) for name in settings.paths()}
    decisive = sorted(each.name for each in fields(settings) if each.metadata["refits"])
    return tuple((name, str(plain[name]).lower()) for name in decisive)


class Settled(NamedTuple):
    palette: Palette
    file: PaletteFile
    origin: Origin | None = None
    """That of classes that were fitted in this OUT, until the user works on them."""
    notice: str = ""
    marked: frozenset[str] = frozenset()
    """The images whose strokes taught the classes."""

    def write(self) -> None:
        self.file.write(self.palette)


def settle(fan_out: FanOut, old: Catalog, items: list[Item], progress: Progress) -> Settled | None:
    """The run's classes: the given ones, the earlier run's, or a new fit. None if nothing can be fitted."""
    file = PaletteFile(fan_out.out, old, fan_out.settings, progress.say)
    if fan_out.palette:
        return Settled(file.adopt(fan_out.palette), file)
    if location := fan_out.settings.examples:
        from ifsce.flows.classes.teach import teach

        file.check_ours()
        palette, marked = teach(fan_out, location, items, file.last, fit_settings(fan_out.settings), progress)
        return Settled(palette, file, marked=marked)
    standing, notice = file.standing(), ""
    origin = Origin(*old.fitted_to) if old.fitted_to and not file.is_worked_on else None
    if standing and origin and not fan_out.settings.sample and origin.is_outgrown(items):
        notice = (
            f"The collection has outgrown the {count(origin.images, 'image')} that its classes came from, so "
            f"they were fitted again. To keep classes as they are, name them in {documents.PALETTE}."
        )
    if standing is None or notice:
        from ifsce.flows.classes.fit import fit_classes

        if fitted := fit_classes(fan_out, items, progress):
            palette = fitted[0]._replace(fit=fit_settings(fan_out.settings))
            return Settled(file.adopt(palette), file, fitted[1], notice)
    return Settled(file.adopt(standing), file, origin) if standing else None


def given_palette(settings: RunSettings) -> Palette | None:
    """The one that `--palette` names."""
    if settings.palette is None:
        return None
    folder, name = split(absolute(settings.palette))
    try:
        file = folder.read(name)
    except FileNotFoundError, IsADirectoryError, NotADirectoryError:
        raise UsageError(
            f"There is no file {settings.palette}; give an earlier run's palette.json."
        ) from None
    return Palette.decode(file, settings.palette).checked(settings)


def dormant_palette(out: Folder, old: Catalog) -> dict[str, Any] | None:
    """What a run without collection classes remembers of the last ones, with the user's latest edits."""
    if old.palette or documents.was_written(out, documents.PALETTE):
        with suppress(FileNotFoundError, UsageError):
            return Palette.decode(out.read(documents.PALETTE), documents.PALETTE).content()
    return old.palette or old.dormant


class PaletteFile:
    """`palette.json` in a locked OUT. The catalog has a copy, which stands in for a deleted file."""

    def __init__(self, out: Folder, old: Catalog, settings: RunSettings, say: Callable[[str], None]) -> None:
        self._out, self._settings, self._say = out, settings, say
        self._file = out.read_if_present(documents.PALETTE)
        self._present: Palette | None = None
        try:
            if self._file is not None:
                self._present = Palette.decode(self._file, out.locate(documents.PALETTE))
        except UsageError:
            if not (settings.refit or settings.palette):
                raise
        stored = old.palette or old.dormant
        self.last = self._present or (Palette.of(stored) if stored else None)

    @property
    def is_worked_on(self) -> bool:
        return self.last is not None and (self.last.is_named or self._is_edited())

    def standing(self) -> Palette | None:
        """The earlier run's classes, unless this run asks for others."""
        if self.last is None or self._settings.refit:
            return None
        # A setting that is newer than the palette had its default then.
        then = dict(fit_settings(RunSettings())) | dict(self.last.fit)
        changed = {name for name, value in fit_settings(self._settings) if value != then[name]}
        worked_on = self.is_worked_on
        # A fit to a sample is a trial, until the user has worked on it. Any other serves a sample too.
        if dict(self.last.fit).get("sample") == "none" or worked_on:
            changed.discard("sample")
        if others := sorted(changed - {"sample"}):
            self._say(f"Fitting new classes, since this run has another {' and '.join(others)}.")
        elif changed:
            self._say("Fitting new classes, since the last ones were a trial on a sample.")
        # The first frames of a growing folder may be blank, and must not fix its classes for good.
        too_few = len(self.last.entries) < (self._settings.k or 2) and not worked_on
        return None if changed or too_few else self.last

    def adopt(self, palette: Palette) -> Palette:
        """A new fit keeps the file's note and, if it finds the old classes, their names and notes."""
        if self.last and not self._settings.palette:
            entries = (self.last if self.last.model == palette.model else palette).entries
            palette = palette._replace(entries=entries, note=self.last.note)
        self.check_ours()
        return palette

    def check_ours(self) -> None:
        """A palette that can be read is ours by its content, even if the store's ledger has gone."""
        unreadable = self._file is not None and self._present is None
        if unreadable and not documents.was_written(self._out, documents.PALETTE):
            raise documents.in_the_way(self._out, documents.PALETTE)

    def write(self, palette: Palette) -> None:
        """Make the file hold the adopted classes, once no table of others is left."""
        if palette != self._present:
            self._keep_work(palette)
            documents.write_documents(self._out, {documents.PALETTE: palette.encode()})

    def _keep_work(self, successor: Palette) -> None:
        if self._file is not None and self._is_edited():
            work = self._file
        elif self._file is None and self.last and self.last.is_named and self.last != successor:
            work = self.last.encode()
        else:
            return
        replaced.set_aside(self._out, documents.PALETTE, work)

    def _is_edited(self) -> bool:
        return self._file is not None and documents.is_edited(self._out, documents.PALETTE, self._file)
