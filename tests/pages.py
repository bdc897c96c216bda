"""Runs for the review page to show, with file names that are hard to quote."""

import numpy as np
import pytest

import ifsce
from ifsce.flows.steps import reporting
from ifsce.report.page import Page
from ifsce.report.picture_files import PictureFiles
from ifsce.storage.backends.locations import open_folder
from ifsce.storage.outputs.masks import encode_mask

NAMES = [
    "<b>&#1.png",
    "100% a%20b?.png",
    '"it\'s" $data ${1}.png',
    "a</script><!--<script>.png",
    "葉 🌿/été \\.png",
]
BROKEN = "<img src=x onerror=alert(1)>.png"
SHAPE = (48, 72)
WRONG = np.s_[5:15, :3]  # where one reference differs from the mask


def run(photos, out, pictured=True, **options):
    with pytest.MonkeyPatch.context() as patch:
        if not pictured:
            patch.setattr(reporting._Report, "missing", lambda *_: [])
        ifsce.run(photos, out, **{"k": 3, "method": "ifsce-paper", "workers": 0} | options)
    return out


def publish(out, catalog, summary):
    """The page of a made-up run, which has no originals, and a mask of one pixel for each image."""
    folder = open_folder(out)
    for item in catalog.items:
        mask = encode_mask(np.ones((1, 1), np.uint8), np.zeros((1, 3)))
        folder.replace(item.mask_path, mask, durable=False)
    folder.replace("report/index.html", Page(folder, catalog, summary).render(PictureFiles("")))
    return out
