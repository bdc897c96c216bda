"""The files that hold the pictures, and the record of what is in them.

A pack is two scripts, one of tiles and one of views, because a page on disk may load scripts but may not
fetch. Each is named by the hash of its bytes, which tells ours from one that somebody has edited or put
there.
"""

import json
import secrets
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

from ifsce.errors import StoreError
from ifsce.storage.backends.disk import is_partial
from ifsce.storage.backends.folders import Folder
from ifsce.storage.outputs import documents
from ifsce.storage.store import commits
from ifsce.storage.store.catalog import Item
from ifsce.storage.store.checksums import digest, seal, unseal

if TYPE_CHECKING:
    from ifsce.report.pictures import Pictures

FOLDER = "report"

_VERSION = 2  # raise it whenever `draw` would give the same image other pictures
_RECORD = f"{commits.NAME}/runs/report.json"


def picture_key(item: Item) -> str:
    """Equal for images with equal pictures. The scores stand for the truth, wherever that has moved."""
    key, outcome = item.id, item.outcome
    if outcome and outcome.scores:
        key += f" {outcome.scores.get('miou')} {outcome.scores.get('voi')}"
    if outcome and outcome.measures and outcome.measures.get("drawn"):
        key += f" {outcome.measures['basis']}"
    return key


@dataclass
class Pack:
    images: list[str]  # by `picture_key`
    files: dict[str, str]  # the stamps of the tiles' script and of the views', by path


def write_pack(out: Folder, pictures: Mapping[str, Pictures]) -> Pack:
    """Nothing is synced: a file that a power cut spoils gets another stamp, and is made again."""
    files = (_write(out, list(part)) for part in zip(*pictures.values(), strict=True))
    return Pack(list(pictures), dict(files))


def _write(out: Folder, records: list[Any]) -> tuple[str, str]:
    # The token makes the name new, so that no edited file is written over.
    head = f"/* {secrets.token_hex(8)} */ document.currentScript.pictures ="
    script = f"{head}\n{json.dumps(records, separators=(',', ':'))}\n".encode()
    path = f"{FOLDER}/pictures/{digest(script)}.js"
    return path, out.replace(path, script, durable=False)


@dataclass
class PictureFiles:
    basis: str  # the hash of all that decides an image's pictures, besides its content
    packs: list[Pack] = field(default_factory=list)
    page: str = ""  # the hash of what the page was last made from, and of its stamp

    @classmethod
    def open(cls, out: Folder, basis: Any) -> Self:
        """The pictures that were made on this basis, and that are still whole."""
        wanted = digest(json.dumps([_VERSION, basis]).encode())
        try:
            record = unseal(out.read(_RECORD), _RECORD)
        except FileNotFoundError, StoreError:
            return cls(wanted)
        if record["basis"] != wanted:
            return cls(wanted)
        present = {entry.path: entry.stamp for entry in out.walk(FOLDER)}
        packs = [
            Pack(pack["images"], {path: present[path] for path in pack["files"]})
            for pack in record["packs"]
            if all(
                path in present and (present[path] == stamp or _is_whole(path, out.read(path)))
                for path, stamp in pack["files"].items()
            )
        ]
        return cls(wanted, packs, record["page"])

    def save(self, out: Folder) -> None:
        out.replace(_RECORD, seal(self), durable=False)

    def places(self) -> dict[str, tuple[int, int]]:
        """Each image's pack, and its position there."""
        return {
            image: (number, position)
            for number, pack in enumerate(self.packs)
            for position, image in enumerate(pack.images)
        }

    def keep_only(self, out: Folder, images: Container[str]) -> None:
        """Write again the packs that hold other images too."""
        packs = []
        for pack in self.packs:
            kept = [position for position, image in enumerate(pack.images) if image in images]
            if len(kept) == len(pack.images):
                packs.append(pack)
            elif kept:
                parts = (json.loads(out.read(path).partition(b"\n")[2]) for path in pack.files)
                files = (_write(out, [part[position] for position in kept]) for part in parts)
                packs.append(Pack([pack.images[position] for position in kept], dict(files)))
        self.packs = packs

    def remove_unused(self, out: Folder) -> None:
        used = {path for pack in self.packs for path in pack.files}
        out.remove(
            [
                path
                for path, size, *_ in out.walk(FOLDER)
                if is_partial(path)
                or (
                    path not in used
                    and documents.PICTURES.fullmatch(path)
                    and (not size or _is_whole(path, out.read(path)))
                )
            ]
        )


def _is_whole(path: str, script: bytes) -> bool:
    return path.endswith(f"/{digest(script)}.js")
