"""A worker's job for the review page: draw some images from their checkpoints, and write the packs."""

from dataclasses import dataclass
from typing import NamedTuple

from ifsce.errors import IfsceError
from ifsce.flows.checkpoints import Batches, Checkpoints, Lineage
from ifsce.flows.survey import Source
from ifsce.pipeline.kernels import ensure_compiled
from ifsce.pipeline.methods import method_for
from ifsce.pipeline.picture import picture
from ifsce.pipeline.result import Result
from ifsce.report.album import Pack, write_pack
from ifsce.report.pictures import Pictures, draw
from ifsce.settings import RunSettings
from ifsce.storage.catalog import Item
from ifsce.storage.folders import Folder
from ifsce.storage.store import Store


class Drawn(NamedTuple):
    pack: Pack | None
    faults: dict[str, str]  # why an image has no pictures, by its path


@dataclass(frozen=True)
class Drawing:
    """It raises nothing, since pictures are not worth a run."""

    source: Source
    out: Folder
    settings: RunSettings
    committed: Batches
    items: list[Item]

    def __call__(self) -> Drawn:
        pictures: dict[str, Pictures] = {}
        faults = {}
        try:
            ensure_compiled()
            store = Store(self.out)
            markers = (store.marker(shelf, name) for shelf, names in self.committed.items() for name in names)
            checkpoints = Checkpoints(store, markers)
            for item in self.items:
                try:
                    image, _ = self.source.pixels(item)
                    original = picture(image, bit_depth=self.settings.bit_depth)
                    pictures[item.id] = draw(original, self._result(checkpoints, item))
                except Exception as error:
                    faults[item.path] = _reason(error)
            return Drawn(write_pack(self.out, pictures) if pictures else None, faults)
        except Exception as error:
            return Drawn(None, {item.path: _reason(error) for item in self.items})

    def _result(self, checkpoints: Checkpoints, item: Item) -> Result:
        return Result(method_for(self.settings), Lineage(checkpoints, item.id).record)


def _reason(error: Exception) -> str:
    if isinstance(error, IfsceError):
        return str(error)
    return f"{type(error).__name__} stopped its pictures: {error}"
