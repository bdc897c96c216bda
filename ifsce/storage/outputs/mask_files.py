"""The files in `masks/`, written and removed so that no edit of a user's is lost."""

from collections.abc import Callable, Iterable
from contextlib import suppress

from ifsce.storage.backends.folders import Folder
from ifsce.storage.outputs import masks
from ifsce.storage.outputs.replaced import set_aside


def is_untouched(out: Folder, path: str) -> bool:
    """A TIFF may be large, and is read in pieces."""
    return masks.is_untouched(out.chunks(path) if path.endswith(".tif") else out.read(path))


def _keep_if_edited(out: Folder, path: str) -> None:
    edited = b""
    with suppress(FileNotFoundError):
        edited = b"" if is_untouched(out, path) else out.read(path)
    set_aside(out, path, edited)


def write_mask(out: Folder, path: str, mask: bytes | Iterable[bytes], guard: Callable[[], None]) -> str:
    """Return the mask's stamp. It is not synced: the next run sees a lost one, and paints it again."""
    if not isinstance(mask, bytes):
        _keep_if_edited(out, path)
    elif (present := out.read_if_present(path)) is not None:
        if present == mask and (entry := out.entry(path)):
            return entry.stamp
        if not masks.is_untouched(present):
            set_aside(out, path, present)
    return out.replace(path, mask, durable=False, guard=guard)


def remove_masks(out: Folder, paths: list[str]) -> None:
    out.each(lambda path: _keep_if_edited(out, path), paths)
    out.remove(paths)
