"""Runs in Datumaro's own environment. For each FORMAT PATH pair, print the names and masks that it reads."""

import json
import sys

import numpy as np
from datumaro.components.annotation import AnnotationType
from datumaro.components.dataset import StreamDataset  # the class that CVAT imports with


def read(kind, path):
    dataset = StreamDataset.import_from(path, kind)
    names = [label.name for label in dataset.categories()[AnnotationType.label]]
    images = {
        item.id: {
            names[mask.label]: np.flatnonzero(mask.image).tolist()
            for mask in item.annotations
            if mask.type == AnnotationType.mask
        }
        for item in dataset
    }
    return {"names": names, "images": images}


print(json.dumps([read(*pair) for pair in zip(sys.argv[1::2], sys.argv[2::2], strict=True)]))
