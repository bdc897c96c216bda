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
from ifsce.pipeline.methods import method_for
from ifsce.pipeline.pixels.color import lab
from ifsce.pipeline.stages import Method
from ifsce.settings import Settings
from tests import naive
from tests.pipeline.scenes import ODD_CASES, consistent_result, painted

PHOTOGRAPH = astronaut()[::4, ::4]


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


@given(**ODD_CASES, method=st.sampled_from(["ifsce", "ifsce-paper"]))
def test_a_result_is_consistent(**case):
    result = consistent_result(**case)
    assert all(((values >= 0) & (values <= 1)).all() for values in result.memberships.values())
    assert all(set(labels.flat) == set(result.labels.flat) for labels in result.members.values())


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
