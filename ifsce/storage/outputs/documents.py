"""The files in OUT that users see, changed so that nothing of theirs is lost.

A file of somebody else's in the way stops a run before it starts. A file of ours that somebody has edited is
moved to `replaced/` before it is rewritten or removed.
"""

import hashlib
import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from ifsce.errors import StoreError, UsageError
from ifsce.storage.backends.disk import Disk, is_partial
from ifsce.storage.backends.folders import Entry, Folder, InUseError
from ifsce.storage.outputs import masks, replaced
from ifsce.storage.outputs.replaced import set_aside
from ifsce.storage.store import commits
from ifsce.storage.store.checksums import digest, seal, unseal

SUMMARY, PALETTE = "run.json", "palette.json"
TABLES = ("images.csv", "areas.csv")
DOCUMENTS = (*TABLES, "report/index.html", SUMMARY)
OPTIONAL_TABLES = ("fractions.csv", "zones.csv", "objects.csv")  # ours only while the ledger has them
FOLDERS = (masks.FOLDER, commits.NAME, replaced.FOLDER, "report")
PICTURES = re.compile(r"report/pictures/([0-9a-f]{32})\.js")  # named by their hash

LEDGER = f"{commits.NAME}/runs/documents.json"
_BASES = f"{commits.NAME}/runs/tables.json"  # the basis and the hash of each table that was streamed
_NOTHING = digest(b"")


class Stream(NamedTuple):
    """A document that may be too large to hold. While its basis stays the same, it is not made again."""

    basis: str
    chunks: Callable[[], Iterable[bytes]]


def in_the_way(out: Folder, path: str) -> UsageError:
    return UsageError(
        f"{out.locate(path)} was not written by ifsce and is in the way; "
        "move it, or choose another output folder."
    )


def check_usable(out: Folder, checkpoints: commits.Store) -> None:
    """Refuse an OUT where a run would write over somebody else's files."""
    above = map(Disk, map(str, PurePosixPath(out.location).parents)) if isinstance(out, Disk) else ()
    for folder in (*above, out, out / masks.FOLDER, out / "report", checkpoints.folder):
        if folder.entry("") is not None:
            raise UsageError(f"{folder.location} is not a folder; choose another output folder.")
    if checkpoints.exists():
        return
    with suppress(OSError, StoreError):
        parse_summary(out, out.read(SUMMARY))
        return  # it is ours, though its store has gone
    for name in DOCUMENTS:
        if out.entry(name) or out.is_folder(name):
            raise in_the_way(out, name)


def partials(out: Folder) -> list[Entry]:
    """What killed writers have left where users look."""
    entries = out.walk(enter=lambda path: path != commits.NAME and path.partition("/")[0] in FOLDERS)
    return [entry for entry in entries if is_partial(entry.path)]


def parse_summary(out: Folder, summary: bytes) -> dict[str, Any]:
    with suppress(ValueError, KeyError, TypeError):
        if "ifsce" in (content := json.loads(summary))["versions"]:
            return dict(content)
    raise StoreError(f"{out.locate(SUMMARY)} is damaged; repeat the run to restore it.")


def _read_record(out: Folder, path: str) -> dict[str, list[str]]:
    try:
        return dict(unseal(out.read(path), path))
    except FileNotFoundError, StoreError:
        return {}


def read_ledger(out: Folder) -> dict[str, list[str]]:
    """The hashes that each document may have if ifsce wrote it."""
    return _read_record(out, LEDGER)


def was_written(out: Folder, path: str) -> bool:
    return path in read_ledger(out)


def of_last_run(out: Folder) -> list[str]:
    """The DOCUMENTS, and those optional tables that it wrote."""
    return [*sorted(read_ledger(out).keys() & OPTIONAL_TABLES), *DOCUMENTS]


def is_edited(out: Folder, path: str, present: bytes) -> bool:
    return digest(present) not in read_ledger(out).get(path, ())


def hash_of(out: Folder, path: str) -> str:
    """Its `digest`, found in little memory. A missing file is like an empty one."""
    state = hashlib.sha256()
    with suppress(FileNotFoundError):
        for chunk in out.chunks(path):
            state.update(chunk)
    return state.hexdigest()[: len(_NOTHING)]


def _safeguard(out: Folder, ledger: Mapping[str, list[str]], path: str) -> str:
    """Set a document aside if it has been edited, and return its hash."""
    if (found := hash_of(out, path)) not in (*ledger.get(path, ()), _NOTHING):
        set_aside(out, path, out.chunks(path), found[:8])
    return found


def keep_edits(out: Folder, paths: Iterable[str]) -> None:
    ledger = read_ledger(out)
    for path in paths:
        _safeguard(out, ledger, path)


def keep_results(out: Folder, *, with_palette: bool) -> str:
    """Copy a finished run's tables to `replaced/`, and return the tag in their names, or else nothing.

    Edited files are left for whatever rewrites them, which keeps them too.
    """
    ledger = read_ledger(out)
    names = (*TABLES, *sorted(ledger.keys() & OPTIONAL_TABLES), SUMMARY, *[PALETTE] * with_palette)
    hashes = {name: found for name in names if (found := hash_of(out, name)) != _NOTHING}
    if hashes.keys().isdisjoint(TABLES):
        return ""
    tag = f"run-{digest(*map(str.encode, hashes.values()))[:6]}"
    with suppress(StoreError, KeyError, FileNotFoundError):
        day, hour, minute = re.findall(r"[\d-]+", parse_summary(out, out.read(SUMMARY))["started"])[:3]
        tag = f"{day}T{hour}{minute}-{tag}"
    for name, found in hashes.items():
        if found in ledger.get(name, ()):
            set_aside(out, name, out.chunks(name), tag)
    return tag


def write_documents(out: Folder, documents: Mapping[str, bytes | Stream]) -> None:
    for path, stream in documents.items():
        if isinstance(stream, Stream):
            _write_stream(out, path, *stream)
    if whole := {path: data for path, data in documents.items() if isinstance(data, bytes)}:
        _write_whole(out, whole)


def _write_whole(out: Folder, documents: Mapping[str, bytes]) -> None:
    ledger = read_ledger(out)
    hashes = {path: [_safeguard(out, ledger, path), digest(data)] for path, data in documents.items()}
    _enter(out, ledger, hashes)
    for path, (old, new) in hashes.items():
        if old != new:
            out.replace(path, documents[path])


def _enter(out: Folder, ledger: Mapping[str, list[str]], hashes: Mapping[str, list[str]]) -> None:
    """Before documents change from their old hashes to their new ones."""
    # The old version is still ours if we are stopped here. An edited one never is, even when it is put back.
    ours = {path: [old, new] if old in ledger.get(path, ()) else [new] for path, (old, new) in hashes.items()}
    out.replace(LEDGER, seal({**ledger, **ours}))


def _write_stream(out: Folder, path: str, basis: str, chunks: Callable[[], Iterable[bytes]]) -> None:
    ledger, bases = read_ledger(out), _read_record(out, _BASES)
    old = _safeguard(out, ledger, path)
    if bases.get(path) == [basis, old] and ledger.get(path, [])[-1:] == [old]:
        return
    state = hashlib.sha256()

    def hashed() -> Iterable[bytes]:
        for chunk in chunks():
            state.update(chunk)
            yield chunk

    def enter() -> None:
        new = state.hexdigest()[: len(old)]
        _enter(out, ledger, {path: [_safeguard(out, ledger, path), new]})  # it may have been edited meanwhile
        out.replace(_BASES, seal(bases | {path: [basis, new]}))

    out.replace(path, hashed(), guard=enter)


def publish_documents(out: Folder, documents: Mapping[str, bytes | Stream]) -> list[str]:
    """As `write_documents`, but go beside one that is open, as in Excel. Return what to tell the user."""
    spares = {path: ".new.".join(path.rsplit(".", 1)) for path in documents}
    try:
        write_documents(out, documents)
    except InUseError:
        if len(documents) > 1:
            return [notice for each in documents.items() for notice in publish_documents(out, dict([each]))]
        ((path, spare),) = spares.items()
        write_documents(out, {spare: documents[path]})
        return [
            f"{out.locate(path)} is open in another program, so it is out of date and {spare} has the "
            "results; close it and repeat the command to put them in its place."
        ]
    if outdated := read_ledger(out).keys() & spares.values():
        remove_documents(out, sorted(outdated))
    return []


def remove_documents(out: Folder, paths: Sequence[str]) -> None:
    """One that is open in another program stays, for whatever writes it next."""
    keep_edits(out, paths)
    gone = set()
    for path in paths:
        with suppress(InUseError):
            out.remove([path])
            gone.add(path)
    if gone := gone & {*OPTIONAL_TABLES}:
        out.replace(LEDGER, seal({path: each for path, each in read_ledger(out).items() if path not in gone}))


def make_way(out: Folder, tables: Collection[str]) -> list[str]:
    """Before a run's tables: set aside a user's files of their names, and remove our other ones.

    Return what to tell the user.
    """
    ours = read_ledger(out).keys() & OPTIONAL_TABLES
    keep_edits(out, ({*tables} & {*OPTIONAL_TABLES}) - ours)
    remove_documents(out, dropped := sorted(ours.difference(tables)))
    return [
        f"{out.locate(path)} is an earlier run's, and stays since it is open in another program."
        for path in dropped
        if out.entry(path)
    ]
