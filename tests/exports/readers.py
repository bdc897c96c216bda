"""Other people's readers. Each gives, by image and class name, the flat indices of the class's pixels."""

import json
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np


def by_name(labels, names):
    """What a reader should find in a mask."""
    return {
        names[label - 1]: np.flatnonzero(labels == label).tolist() for label in np.unique(labels) if label
    }


def decoded(annotation):
    from pycocotools import mask

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "__array__ implementation")  # its Cython is older than NumPy 2
        return mask.decode(annotation["segmentation"])


def coco(path):
    from pycocotools.coco import COCO

    file = COCO(path)
    found = {}
    for image in file.imgs.values():
        found[image["file_name"]] = classes = {}
        for annotation in file.imgToAnns[image["id"]]:
            assert file.anns[annotation["id"]] is annotation
            assert annotation["segmentation"]["size"] == [image["height"], image["width"]]
            classes[file.cats[annotation["category_id"]]["name"]] = np.flatnonzero(
                decoded(annotation)
            ).tolist()
    return found


def label_studio(path):
    from label_studio_sdk.converter.brush import decode_from_annotation

    found = {}
    for task in json.loads(Path(path).read_text()):
        found[task["data"]["path"]] = classes = {}
        for region in task["predictions"][0]["result"]:
            (alpha,) = decode_from_annotation("label", [region | region["value"]]).values()
            assert set(np.unique(alpha)) <= {0, 255}
            classes[region["value"]["brushlabels"][0]] = np.flatnonzero(alpha).tolist()
    return found


def ome_zarr(path):
    """Each image and its labels are validated too."""
    import zarr
    from ome_zarr_models.v05 import Image, ImageLabel

    found = {}
    for folder in json.loads((path / "images.json").read_text()):
        group = zarr.open_group(path / folder, mode="r")
        image = Image.from_zarr(group)
        (name,) = image.labels.ome_attributes.labels
        legend = ImageLabel.from_zarr(group[f"labels/{name}"]).ome_attributes.image_label
        names = [entry.name for entry in legend.properties[1:]]
        found[image.ome_attributes.multiscales[0].name] = by_name(group[f"labels/{name}/0"][:], names)
    return found


def datumaro(*pairs):
    """One process reads all the (format, path) pairs, since Datumaro takes seconds to load."""
    python = Path(sys.prefix, "datumaro", "bin", "python")
    assert python.exists(), "Datumaro has an environment of its own, which `make test` sets up"
    script = Path(__file__).with_name("read_with_datumaro.py")
    arguments = [str(part) for pair in pairs for part in pair]
    done = subprocess.run([python, "-I", script, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
