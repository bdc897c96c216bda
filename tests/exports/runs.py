"""Runs to export."""

import numpy as np

from ifsce.settings import RunSettings
from ifsce.storage.backends.locations import open_folder
from ifsce.storage.outputs.masks import encode_mask
from ifsce.storage.store.catalog import Catalog, Item, Outcome
from ifsce.storage.store.checksums import digest
from ifsce.storage.store.commits import Store
from tests.scenes import save


def painted(root, labels_by_path, names=(), images=None):
    """Inputs in `root/photos`, and a run in `root/out` whose labels are chosen. It has no checkpoints."""
    out = open_folder(root / "out")
    items = []
    for path, labels in sorted(labels_by_path.items()):
        k = len(names) or int(labels.max())
        colors = np.random.default_rng(k).integers(0, 256, (k, 3), np.uint8)
        file = save(root / "photos" / path, (images or {}).get(path, labels.astype(np.uint8)))
        outcome = Outcome(
            "ok",
            width=labels.shape[1],
            height=len(labels),
            confidence=0.5,
            pixels=np.bincount(labels.ravel(), minlength=k + 1)[1:].tolist(),
            colors=[f"#{color.tobytes().hex()}" for color in colors],
            mask_stamp=out.replace(f"masks/{path}.png", encode_mask(labels, colors), durable=False),
        )
        items.append(Item(path, id=digest(file.read_bytes()), pixels=labels.size, outcome=outcome))
    store = Store(out)
    store.create()
    catalog = Catalog(
        RunSettings().as_dict(), str(root / "photos"), {"last": "last/0"}, items, names=list(names)
    )
    catalog.save(store)
    return root / "out"


def speckle(seed, k=3, shape=(9, 14)):
    """Labels from 0 to k, with each of them present."""
    return np.random.default_rng(seed).permutation(np.arange(shape[0] * shape[1]) % (k + 1)).reshape(shape)


def files(folder):
    """The bytes of a file, or of every file below a folder."""
    found = [folder] if folder.is_file() else sorted(folder.rglob("*"))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found if path.is_file()}
