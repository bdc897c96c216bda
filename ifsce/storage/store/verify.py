"""`ifsce verify`: reading everything back, and withdrawing what is damaged so that the next run redoes it."""

import errno
import json
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple
from zlib import crc32

from ifsce.errors import ImageError, StoreError
from ifsce.storage.backends.folders import Entry, Folder
from ifsce.storage.backends.outages import OutageError
from ifsce.storage.outputs import documents, mask_files, masks
from ifsce.storage.store.catalog import HEAD, Catalog, Item
from ifsce.storage.store.checksums import digest, is_meant_as_sealed, unseal
from ifsce.storage.store.commits import (
    FORMAT,
    NAME,
    ROOT,
    Store,
    format_of,
    group_files,
    marker_path,
    root_file,
)
from ifsce.storage.store.heartbeat import Heartbeat, exclusive
from ifsce.storage.store.inventory import Inventory, Lot
from ifsce.storage.store.measure_records import SEAMS
from ifsce.storage.store.tiles import tiles_of

_ROOTS = [root_file(number) for number in range(1, FORMAT + 1)]
_THREADS = 16  # reading and hashing both release the interpreter
_MASKS_PER_JOB = 32
_OUR_RECORD = re.compile(
    r"runs/(catalog(/[0-9a-f]{32})?|progress|documents|report|replaced|previews/[0-9a-f-]+)\.json"
)
_CATALOG = f"{NAME}/{HEAD}"


class Damage(NamedTuple):
    path: str  # in OUT
    fault: str
    unit: str  # the file, or the marker of the commit, that must be made again
    remedy: Callable[[], object] | None = None  # None if the next run sees the damage by itself


@dataclass
class Verdict:
    damage: list[Damage] = field(default_factory=list)
    files: int = 0  # that were read
    size: int = 0
    edited: int = 0  # masks
    is_withdrawn: bool = True  # False if there is damage, and OUT cannot be written

    def add(self, other: Verdict) -> None:
        self.damage += other.damage
        self.files += other.files
        self.size += other.size
        self.edited += other.edited

    def read(self, out: Folder, path: str) -> bytes | None:
        """A file that the disk cannot deliver reads as an empty one."""
        try:
            data = out.read(path)
        except FileNotFoundError:
            return None
        except OSError as error:
            if isinstance(error, OutageError) or error.errno != errno.EIO:
                raise
            data = b""
        self.files += 1
        self.size += len(data)
        return data


def verify(out: Folder, waiting: Callable[[], None], progress: Callable[[float], None]) -> Verdict:
    """`progress` gets the share that is done. A sound OUT is only read, so a live run is not held up."""
    store = Store(out)
    verdict = _Inspection(out, store).conduct(progress)
    if not verdict.damage:
        return verdict
    try:
        # A live run may have been changing those files, so look at them again in our own turn.
        with exclusive(store, waiting):
            suspects = {damage.unit for damage in verdict.damage}
            verdict.damage = _Inspection(out, store, suspects).conduct(lambda share: None).damage
            remedies = {damage.unit: damage.remedy for damage in verdict.damage if damage.remedy}
            out.each(lambda remedy: remedy(), remedies.values())
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise
        verdict.is_withdrawn = False
    return verdict


class _Inspection:
    """Of everything, or of some units only."""

    def __init__(self, out: Folder, store: Store, only: Collection[str] | None = None) -> None:
        self._out, self._store, self._only = out, store, only
        self._verdict = Verdict()
        self._check_root()
        self._beat = Heartbeat.load(store)
        self._ledger = documents.read_ledger(out)
        # Until a run has finished, it is normal for files to be missing.
        self._is_finished = self._beat.step == "finished" if self._beat else bool(self._ledger)
        self._committed: dict[str, set[str]] = defaultdict(set)  # image ids, by prefix
        self._mutex = threading.Lock()

    def _wants(self, unit: str) -> bool:
        return self._only is None or unit in self._only

    def conduct(self, progress: Callable[[float], None]) -> Verdict:
        catalog = Catalog.load(self._store)
        inventory = Inventory(self._store)
        items = [item for item in catalog.items if item.id and self._wants(item.mask_path)]
        jobs: list[Callable[[], Verdict]]
        jobs = [partial(self._check_commit, lot) for lot in inventory.lots if lot.marker]
        for start in range(0, len(items), _MASKS_PER_JOB):
            jobs.append(partial(self._check_masks, items[start : start + _MASKS_PER_JOB]))
        if not catalog.prefixes:
            jobs.append(self._check_unlisted_masks)
        jobs += [partial(self._check_record, entry.path) for entry in inventory.records]
        groups = group_files(catalog.all_prefixes) if catalog.format > 1 else {}
        jobs += [partial(self._check_group, f"{NAME}/{path}", content) for path, content in groups.items()]
        pictures = (documents.PICTURES.fullmatch(entry.path) for entry in self._out.walk("report"))
        hashes = self._ledger | {name[0]: [name[1]] for name in pictures if name}
        jobs += [partial(self._check_document, *each) for each in hashes.items() if self._wants(each[0])]
        with ThreadPoolExecutor(_THREADS) as threads:
            for done, verdict in enumerate(threads.map(lambda job: job(), jobs), 1):
                self._verdict.add(verdict)
                progress(done / len(jobs))
        if self._is_finished:
            self._verdict.damage += self._gaps(catalog)
        self._verdict.damage.sort(key=lambda damage: damage.path)
        return self._verdict

    def _check_root(self) -> None:
        path = f"{NAME}/{ROOT}"
        is_folder = self._out.is_folder(NAME)
        if is_folder and (root := self._verdict.read(self._out, path)) not in _ROOTS:
            is_newer = (format_of(root or b"") or 0) > FORMAT
            if not is_newer and (
                Heartbeat.load(self._store) or documents.read_ledger(self._out)
            ):  # so it is ours
                remedy = partial(self._out.replace, path, root_file(FORMAT))
                self._verdict.damage.append(Damage(path, _fault(root), path, remedy))
                return
        Store.open(self._out)

    def _check_commit(self, lot: Lot) -> Verdict:
        verdict, marker = Verdict(), f"{NAME}/{marker_path(lot.prefix, lot.batch)}"
        withdraw = partial(self._out.remove, [marker])
        if (document := verdict.read(self._out, marker)) is None:
            return verdict
        if (commit := self._store.parse(lot.prefix, lot.batch, document)) is None:
            verdict.damage.append(Damage(marker, "is damaged", marker, withdraw))
            return verdict
        with self._mutex:
            self._committed[lot.prefix].update(row.image for row in commit.rows)
        for name, expected in commit.files.items() if self._wants(marker) else ():
            data = verdict.read(self._out, path := f"{NAME}/{commit.group}/{name}")
            if data is None or (len(data), digest(data)) != expected:
                verdict.damage.append(Damage(path, _fault(data), marker, withdraw))
        return verdict

    def _check_masks(self, items: Sequence[Item]) -> Verdict:
        verdict = Verdict()
        for item in items:
            if item.outcome and not item.has_result:
                continue
            if item.mask_path.endswith(".tif") and (entry := self._out.entry(item.mask_path)):
                self._judge_tiff(verdict, entry)
                continue
            try:
                mask = verdict.read(self._out, path := item.mask_path)
            except OSError as error:
                if item.outcome or isinstance(error, OutageError):
                    raise
                continue  # the run has yet to find that this name cannot be a mask's
            if mask is None and self._is_finished:
                verdict.damage.append(Damage(path, "is missing", path))
            elif mask is not None:
                self._judge_mask(verdict, path, mask)
        return verdict

    def _check_unlisted_masks(self) -> Verdict:
        """With no catalog, only its own last chunk shows that a mask is ours."""
        verdict = Verdict()
        for entry in self._out.walk(masks.FOLDER):
            is_wanted = entry.path.endswith(".png") and not entry.problem and self._wants(entry.path)
            if is_wanted and b"ifSC" in (mask := verdict.read(self._out, entry.path) or b"")[-64:]:
                self._judge_mask(verdict, entry.path, mask)
        return verdict

    def _judge_tiff(self, verdict: Verdict, entry: Entry) -> None:
        """It may be too large to hold. An editor writes a file that opens, and that lacks our ending."""
        verdict.files, verdict.size = verdict.files + 1, verdict.size + entry.size
        if mask_files.is_untouched(self._out, entry.path):
            return
        with (
            suppress(ImageError),
            self._out.open(entry.path) as file,
            masks.open_mask(self._out, entry.path) as mask,
        ):
            rows, columns = mask.shape()
            mask.read((rows - 1, columns - 1, 1, 1))
            file.seek(max(entry.size - 64, 0))
            if b"ifSC" not in file.read():
                verdict.edited += 1
                return
        remove = partial(mask_files.remove_masks, self._out, [entry.path])
        verdict.damage.append(Damage(entry.path, "is damaged", entry.path, remove))

    def _judge_mask(self, verdict: Verdict, path: str, mask: bytes) -> None:
        if masks.is_untouched(mask):
            return
        if _is_whole_png(mask):
            verdict.edited += 1
        else:  # it may be a user's edit that is damaged, so it is set aside like one
            remove = (
                partial(mask_files.remove_masks, self._out, [path])
                if mask
                else partial(self._out.remove, [path])
            )
            verdict.damage.append(Damage(path, "is damaged", path, remove))

    def _check_record(self, name: str) -> Verdict:
        verdict, path = Verdict(), f"{NAME}/{name}"
        document = verdict.read(self._out, path)
        if document is not None and (_OUR_RECORD.fullmatch(name) or is_meant_as_sealed(document)):
            try:
                unseal(document, path)
            except StoreError:
                verdict.damage.append(Damage(path, "is damaged", path, partial(self._out.remove, [path])))
        return verdict

    def _check_group(self, path: str, content: bytes) -> Verdict:
        verdict = Verdict()
        if (found := verdict.read(self._out, path)) != content and (found is not None or self._is_finished):
            verdict.damage.append(Damage(path, _fault(found), path))
        return verdict

    def _check_document(self, path: str, hashes: Sequence[str]) -> Verdict:
        verdict = Verdict()
        entry = self._out.entry(path) if path in documents.OPTIONAL_TABLES else None
        if entry and documents.hash_of(self._out, path) == hashes[-1]:  # it may be too large to hold
            return Verdict(files=1, size=entry.size)
        if (document := verdict.read(self._out, path)) is None:
            if self._is_finished and path in (*documents.DOCUMENTS, *documents.OPTIONAL_TABLES):
                verdict.damage.append(Damage(path, "is missing", path))
        elif digest(document) not in (hashes[-1:] if self._is_finished else hashes):
            if path == documents.PALETTE:  # it is there to be edited
                with suppress(ValueError):
                    json.loads(document)
                    return verdict
            # A run compares the tables' content, but trusts the stamps of the report's files.
            remove = partial(documents.remove_documents, self._out, [path])
            remedy = remove if path.startswith("report/") else None
            verdict.damage.append(Damage(path, "is damaged, or was edited", path, remedy))
        return verdict

    def _gaps(self, catalog: Catalog) -> Iterator[Damage]:
        """What a finished run leaves and is not there, unless damage that is named already explains it."""
        named = {damage.path for damage in self._verdict.damage}

        def is_explained(start: str) -> bool:
            return any(path.startswith(start) for path in named)

        if not catalog.prefixes and not is_explained(_CATALOG.removesuffix(".json")):
            yield Damage(_CATALOG, "is missing, or one of its pages is", _CATALOG)
        if not self._ledger and documents.LEDGER not in named:
            yield Damage(documents.LEDGER, "is missing", documents.LEDGER)
        needed: dict[str, list[tuple[str, str]]] = defaultdict(list)  # paths and ids, by prefix
        for item in (item for item in catalog.items if item.has_result):
            ids = [tile.id for tile in tiles_of(item)] if item.tiling else [item.id]
            for prefix in (item.tiling["prefixes"] if item.tiling else catalog.prefixes).values():
                needed[prefix] += ((item.path, each) for each in ids)
            if item.outcome and "basis" in (item.outcome.measures or ()):
                for prefix in (prefix for kind, prefix in catalog.measures.items() if kind != SEAMS):
                    needed[prefix].append((item.path, item.id))
        for prefix, records in needed.items():
            held, folder = self._committed[prefix], f"{NAME}/{prefix}/done"
            lost = list(dict.fromkeys(path for path, record in records if record not in held))
            if lost and not is_explained(folder):
                others = f" and {len(lost) - 1:,} more" if len(lost) > 1 else ""
                yield Damage(folder, f"lacks the commit of {lost[0]}{others}", folder)


def _fault(data: bytes | None) -> str:
    return "is missing" if data is None else "is damaged"


def _is_whole_png(file: bytes) -> bool:
    """An editor writes a checksum for each chunk, and an end. Damage breaks one or the other."""
    at = 8
    while file.startswith(b"\x89PNG\r\n\x1a\n") and at + 12 <= len(file):
        end = at + 8 + int.from_bytes(file[at : at + 4])
        if crc32(file[at + 4 : end]).to_bytes(4) != file[end : end + 4]:
            return False
        if file[at + 4 : at + 8] == b"IEND":
            return end + 4 == len(file)
        at = end + 4
    return False
