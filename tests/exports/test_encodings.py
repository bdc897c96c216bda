"""Run lengths and pyramids, against the formats' own libraries."""

import json

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from imagecodecs import png_decode
from label_studio_sdk.converter.brush import decode_rle
from pycocotools import mask as coco_mask
from skimage.transform import downscale_local_mean

from ifsce.storage.outputs.exports import coco, label_studio
from ifsce.storage.outputs.exports._colors import distinct_colors
from ifsce.storage.outputs.exports._png import labels_of, recolored
from ifsce.storage.outputs.exports._pyramid import halved
from ifsce.storage.outputs.masks import encode_mask

# Lengths on both sides of each width that either code chooses between.
LENGTHS = st.sampled_from(
    [1, 2, 4, 5, 15, 16, 17, 128, 129, 511, 512, 513, 16383, 16384, 16385, 32768, 40000]
)
RUNS = st.lists(
    st.tuples(st.sampled_from([0, 1, 2, 300]), LENGTHS | st.integers(1, 40)), min_size=1, max_size=25
)


def image_of(runs, rows):
    flat = np.repeat(*zip(*runs, strict=True))
    return np.resize(flat, (rows, -(-len(flat) // rows))).astype(np.min_scalar_type(flat.max()))


@given(RUNS, st.sampled_from([1, 3, 40, 300]))
@example([(1, 1)], 1)
@example([(0, 600_000), (1, 1), (2, 3), (1, 700_000)], 1000)
def test_coco_annotations_are_those_of_pycocotools(runs, rows):
    labels = image_of(runs, rows)
    for image in (labels, labels.T):
        expected = []
        for label in np.setdiff1d(image, [0]):
            rle = coco_mask.encode(np.asfortranarray(image == label, np.uint8))
            expected.append(
                {
                    "category_id": label,
                    "iscrowd": 0,
                    "area": coco_mask.area(rle),
                    "bbox": coco_mask.toBbox(rle).tolist(),
                    "segmentation": {"size": rle["size"], "counts": rle["counts"].decode()},
                }
            )
        assert [json.loads(b"{" + text) for text in coco.annotations(image)] == expected


@given(RUNS, st.sampled_from([1, 2, 7, 2**18]))
@example([(1, 1)], 1)
@example([(1, 32768), (0, 16384)], 2)
def test_label_studio_decodes_every_brush(runs, at_once):
    labels = image_of(runs, 1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(label_studio, "_RUNS_AT_ONCE", at_once)
        brushes = dict(label_studio.brushes(labels))
    assert list(brushes) == np.setdiff1d(labels, [0]).tolist()
    for label, numbers in brushes.items():
        expected = np.repeat(labels.ravel() == label, 4) * np.uint8(255)
        assert np.array_equal(decode_rle(json.loads(b"[%s]" % numbers)), expected)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("shape", [(1, 1), (6, 8), (2051, 5)])
def test_a_level_is_the_mean_of_the_one_before(shape, dtype):
    planes = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (3, *shape), dtype, endpoint=True)
    even = np.pad(planes, [(0, 0), (0, shape[0] % 2), (0, shape[1] % 2)], "edge")
    assert np.array_equal(halved(planes), np.floor(downscale_local_mean(even, (1, 2, 2)) + 0.5))


@pytest.mark.parametrize("k", [0, 1, 2, 3, 4, 15, 16, 255, 256])
@pytest.mark.parametrize("shape", [(1, 1), (5, 13), (300, 301)])
def test_masks_of_every_depth_are_decoded_and_recoloured(k, shape):
    labels = np.random.default_rng(k).integers(0, k + 1, shape)
    mask = encode_mask(labels, np.full((k, 3), 9))
    assert np.array_equal(labels_of(mask), labels)
    if k <= 255:
        assert np.array_equal(png_decode(recolored(mask, distinct_colors(k))), distinct_colors(k)[labels])


def test_the_colour_map_is_pascal_vocs_and_never_repeats():
    colors = distinct_colors(65535)
    assert colors[[0, 1, 15, 20, 255]].tolist() == [
        [0, 0, 0],
        [128, 0, 0],
        [192, 128, 128],
        [0, 64, 128],
        [224, 224, 192],
    ]
    assert len(np.unique(colors, axis=0)) == 65536
