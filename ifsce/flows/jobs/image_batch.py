"""Taking a batch of images through their stages on a worker, and committing what that computes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

from ifsce.errors import ImageError, StoreError, UsageError
from ifsce.flows.jobs.checkpoints import Batches, Checkpoints, CommitDamagedError, Lineage
from ifsce.flows.jobs.planes import Values
from ifsce.flows.jobs.reading import Files, OpenFiles, Reader, picture_of
from ifsce.pipeline.collection.palette import Palette
from ifsce.pipeline.methods import method_for
from ifsce.pipeline.pixels.picture import Picture
from ifsce.pipeline.stages import Method
from ifsce.settings import RunSettings
from ifsce.storage.backends.folders import Folder
from ifsce.storage.store.catalog import Item
from ifsce.storage.store.commits import Commit, Store


class Attempt[T](NamedTuple):
    item: Item
    answer: T | None  # None if the image failed
    reason: str  # why it did
    computed: frozenset[str] = frozenset()  # the stages


@dataclass(frozen=True)
class ImageBatch:
    """Some images, and where their checkpoints are."""

    reader: Reader
    out: Folder
    settings: RunSettings
    palette: Palette | None
    committed: Batches
    items: list[Item]

    @cached_property
    def method(self) -> Method:
        return method_for(self.settings, self.palette)

    def commits(self) -> list[Commit | None]:
        store = Store(self.out)
        return [store.marker(prefix, batch) for prefix, names in self.committed.items() for batch in names]

    def each[T](self, use: Callable[[Item, Lineage], T]) -> list[Attempt[T]]:
        """Safe to repeat, and to run twice at once. `use` may be called again, and must write nothing."""
        store, commits = Store(self.out), self.commits()
        while True:
            checkpoints = Checkpoints(store, commits)
            try:
                with OpenFiles() as files:
                    self._open[:] = [files]
                    attempts = [self._one(use, checkpoints, item) for item in self.items]
            except CommitDamagedError as damage:
                store.revoke(damage.commit)
                commits.remove(damage.commit)
                continue
            finally:
                self._open.clear()
            if (rival := checkpoints.commit()) is None:
                return attempts
            commits.insert(0, rival)  # go on from the winner's data

    def _one[T](self, use: Callable[[Item, Lineage], T], checkpoints: Checkpoints, item: Item) -> Attempt[T]:
        lineage = Lineage(checkpoints, item.id, partial(self._picture, item))
        try:
            return Attempt(item, use(item, lineage), "", frozenset(lineage.computed))
        except StoreError, OSError:
            raise
        except (ImageError, UsageError) as error:
            reason = str(error)
        except MemoryError:
            reason = "The image does not fit in the worker's memory; use fewer workers."
        except Exception as error:  # not even a fault of ours may cost the other images their results
            reason = f"An unexpected {type(error).__name__} stopped this image: {error}"
        return Attempt(item, None, reason)

    @cached_property
    def _files(self) -> dict[str, Files]:
        """Read only once an image's pixels are needed; then its neighbours' mostly are too."""
        return self.reader.fetch(self.items)

    @cached_property
    def _open(self) -> list[OpenFiles]:
        """One, while `each` is under way."""
        return []

    def pixels(self, item: Item) -> Values:
        """The image's values, and which of its pixels count."""
        return self.reader.pixels(
            item, self._files.pop(item.path, None), self._open[-1] if self._open else None
        )

    def _picture(self, item: Item) -> Picture:
        return picture_of(item, self.method.stages["picture"], *self.pixels(item))
