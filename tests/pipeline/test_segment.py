import csv
import io
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.optimize import linear_sum_assignment
from skimage.color import rgb2lab
from skimage.data import astronaut

from ifsce import Result, UsageError, segment
from ifsce.pipeline.color import lab
from ifsce.pipeline.methods import method_for
from ifsce.pipeline.stages import Method
from ifsce.settings import Settings
from tests import naive

PHOTOGRAPH = astronaut()[::4, ::4]
PAINTS = np.array([[20, 20, 60], [200, 30, 30], [40, 190, 60], [240, 235, 220], [30, 90, 250]])


def painted(k, noise=4):
    truth = np.arange(60 * k).reshape(k, 60).repeat(8, axis=0) // 60
    image = PAINTS[truth] + np.random.default_rng(k).normal(0, noise, (*truth.shape, 3))
    return image.clip(0, 255).astype(np.uint8), truth


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_the_papers_images_score_as_in_table_1(data, seed):
    scores = []
    for row in csv.DictReader((data / "paper7/table1.csv").read_text().splitlines()):
        with Image.open(data / f"paper7/images/{row['image']}.jpg") as image:
            labels = segment(np.asarray(image), int(row["k"]), method="ifsce-paper", seed=seed).labels
        with Image.open(data / f"paper7/truth/{row['image']}.png") as truth:
            shared = np.histogram2d(labels.ravel(), np.ravel(truth), np.arange(6))[0]
        scores.append(shared[linear_sum_assignment(-shared)].sum() / labels.size)
        assert scores[-1] >= float(row["ifsce"]) - 0.03
    assert len(scores) == 7
    assert np.mean(scores) >= 0.95


@pytest.mark.parametrize("options", [{}, {"space": "lab"}, {"threshold": 40, "landmarks": 16}])
def test_painted_classes_are_found(options):
    image, truth = painted(4)
    assert naive.same_partition(segment(image, 4, **options).labels, truth)


@pytest.mark.parametrize("k", [1, 2, 3, 4, 5])
def test_automatic_k_counts_painted_classes(k):
    assert segment(painted(k)[0]).k == k


@pytest.mark.parametrize("space", ["rgb", "lab"])
@pytest.mark.parametrize("shape", [(256, 256), (256, 256, 3)])
def test_a_blank_tile_has_one_class(shape, space):
    tile = np.random.default_rng(0).normal(245, 2, shape).round().clip(0, 255).astype(np.uint8)
    assert segment(tile, space=space).k == 1


@given(
    seed=st.integers(0, 999),
    shape=st.sampled_from([(1, 1), (1, 50), (7, 3), (37, 53)]),
    colors=st.sampled_from([1, 2, 3, 9, 40, 500]),
    spread=st.sampled_from([2, 20, 256]),
    kept=st.sampled_from([0, 0.5, 1, 1]),
    k=st.sampled_from([None, 1, 2, 3, 9, 32]),
    space=st.sampled_from(["rgb", "lab"]),
)
def test_a_result_is_consistent(seed, shape, colors, spread, kept, k, space):
    rng = np.random.default_rng(seed)
    image = rng.integers(0, spread, (colors, 3), np.uint8)[rng.integers(0, colors, shape)]
    keep = rng.random(shape) < kept
    image.flags.writeable = False
    result = segment(image, k, mask=keep, space=space)

    assert result.labels.dtype == np.uint8
    np.testing.assert_array_equal(result.labels > 0, keep)
    assert set(result.labels[keep]) == set(range(1, result.k + 1))
    assert k is None or result.k == min(k, len(np.unique(image[keep], axis=0)))
    for label, (color, pixels) in enumerate(zip(result.colors, result.pixels, strict=True), 1):
        assert pixels == (result.labels == label).sum()
        np.testing.assert_allclose(color, image[result.labels == label].mean(axis=0), atol=0.501)
    assert (np.diff(result.colors @ [299, 587, 114]) >= 0).all()
    assert result.fractions.sum() == pytest.approx(int(keep.any()))
    np.testing.assert_array_equal((result.confidence > 0) & (result.confidence <= 1), keep)
    assert result.mean_confidence == pytest.approx(result.confidence.sum() / max(keep.sum(), 1), rel=1e-4)
    assert all(value is None or value >= 0 for value in result.validity.values())
    assert all(((values >= 0) & (values <= 1)).all() for values in result.memberships.values())
    assert all(set(labels[keep]) == set(result.labels[keep]) for labels in result.members.values())

    image = np.where(keep[..., None], image, rng.integers(0, 256, image.shape, np.uint8))
    np.testing.assert_array_equal(segment(image, k, mask=keep, space=space).labels, result.labels)


@pytest.mark.parametrize("method", ["ifsce", "ifsce-paper"])
@pytest.mark.parametrize("landmarks", [8, 64])
def test_every_stage_can_be_read_by_pair(landmarks, method):
    result = segment(PHOTOGRAPH, 3, landmarks=landmarks, method=method)
    assert list(result.memberships) == list(combinations(Settings().fuzzifiers, 2))
    assert result.memberships[1.1, 2].shape == (len(result.histogram.colors), 3)
    assert list(result.members) == list(result.nystrom)
    assert 3 <= len(result.members) <= 6
    unit_of_bin = np.unique(result._record("memberships").bins, return_index=True)[1]
    for pair, (a, b, order) in result.nystrom.items():
        expected = naive.max_min(result.memberships[pair][unit_of_bin][order])
        np.testing.assert_array_equal(np.hstack([a, b]), expected[:landmarks])
        assert result.members[pair].shape == result.labels.shape
    with pytest.raises(KeyError, match="the pairs are"):
        result.members[1.2, 2]


def test_a_result_loads_each_record_once_and_only_when_asked():
    method, whole, loaded = method_for(Settings(k=3)), segment(PHOTOGRAPH, 3), []
    result = Result(method, lambda stage: loaded.append(stage.name) or whole._record(stage.name))
    assert (result.k, repr(result)[:19]) == (3, "<Result: 3 classes ")
    assert loaded == ["ensemble"]
    with pytest.raises(AttributeError, match="has no members"):
        _ = Result(Method(method.units, method.units), loaded.append).members


def test_records_have_the_same_axes_for_an_image_with_nothing_kept():
    full, empty = (segment(PHOTOGRAPH, mask=np.full((128, 128), kept)) for kept in (True, False))
    for name in (name for name, stage in method_for(Settings()).stages.items() if stage.is_stored):
        for field in fields(full._record(name)):
            assert len({getattr(result._record(name), field.name).ndim for result in (full, empty)}) == 1


def test_a_result_pickles_and_shows_itself():
    result = pickle.loads(pickle.dumps(segment(PHOTOGRAPH, 3)))
    shown = np.asarray(Image.open(io.BytesIO(result._repr_png_())))
    np.testing.assert_array_equal(shown[..., :3], result.colors[result.labels - 1])
    assert len(result.memberships) == 36


def test_threads_give_the_labels_of_one():
    def labels(k):
        return segment(PHOTOGRAPH, k).labels

    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(labels, [5, 7] * 20)), [labels(5), labels(7)] * 20)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float64])
def test_memory_stays_far_under_12_bytes_a_pixel(dtype):
    image = np.tile(astronaut(), (4, 4, 1))
    image = image / 255 if dtype is np.float64 else image.astype(dtype)
    segment(PHOTOGRAPH, 4)
    tracemalloc.start()
    segment(image, 4, ignore_color="white")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 9 * 2048**2


def test_equal_work_has_equal_keys():
    def keys(**options):
        return [stage.key for stage in method_for(Settings(**options)).stages.values()]

    assert keys(k=3) == keys(k=3, max_k=5, ignore_tolerance=1)
    assert keys(k=3, method="ifsce-paper") == keys(k=3, method="ifsce-paper", threshold=2400, space="rgb")
    assert keys(k=3)[:2] == keys(k=32, space="lab", seed=1)[:2] == keys()[:2]
    assert keys(k=3)[:4] == keys(k=3, best_pairs=2)[:4]
    assert keys(k=3)[3] != keys(k=4)[3]


def test_too_many_classes_are_refused_before_any_work():
    with pytest.raises(UsageError, match="k must be at most 32"):
        method_for(Settings(k=33))


def test_a_missing_palette_is_a_usage_error(tmp_path):
    with pytest.raises(UsageError, match=r"palette\.json cannot be read"):
        segment(PHOTOGRAPH, palette=tmp_path / "palette.json")


def test_lab_agrees_with_scikit_image():
    colors = PHOTOGRAPH.reshape(-1, 3)
    np.testing.assert_allclose(lab(colors.astype(float)), rgb2lab(colors), atol=0.02)
