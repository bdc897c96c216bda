import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from ifsce.pipeline.clustering import mcla as module
from ifsce.pipeline.clustering.mcla import _meta_graph, _vote, mcla
from tests import naive

HAS_METIS = module.CUT == "metis"


@pytest.fixture(scope="module", params=["spectral", *["metis"] * HAS_METIS])
def _each_cut(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, "CUT", request.param)
        yield


def test_edges_carry_the_weighted_jaccard_index():
    rng = np.random.default_rng(0)
    members, weights = rng.integers(0, 4, (3, 25)) * 2, rng.uniform(1, 99, 25)
    vertices, similarity, are_identical = _meta_graph(members, weights)
    assert not are_identical
    assert _meta_graph(np.array([members[0], 7 - members[0]]), weights)[2]
    assert all(map(naive.same_partition, vertices, members, strict=True))
    sets = [(vertices == vertex).any(axis=0) for vertex in range(len(similarity))]
    expected = [[naive.jaccard(a, b, weights) for a in sets] for b in sets]
    np.testing.assert_allclose(similarity + np.eye(len(sets)), expected)


def test_a_point_goes_to_the_part_that_holds_it_most_often():
    rng = np.random.default_rng(0)
    vertices, parts = rng.integers(0, 12, (4, 50)), rng.integers(0, 3, 12)
    *votes, used = _vote(vertices, parts)
    np.testing.assert_array_equal(votes, naive.majority(parts[vertices]))
    assert (used, _vote(vertices, parts // 2 * 2)[2]) == (3, 2)


@pytest.mark.usefixtures("_each_cut")
def test_each_members_own_mistake_is_outvoted():
    truth = np.arange(30) // 10
    members = (truth + np.arange(3)[:, None]) % 3
    members[[0, 1, 2], [0, 10, 20]] = members[[0, 1, 2], [10, 20, 0]]
    consensus = mcla(members, np.ones(30), 3, seed=0)
    assert naive.same_partition(consensus.labels, truth)
    np.testing.assert_allclose(consensus.agreement, np.where(np.arange(30) % 10, 1, 2 / 3))


def test_identical_members_and_a_single_one_are_their_own_consensus():
    for members in np.array([[0, 1, 1, 2], [2, 0, 0, 1]]), np.array([[0, 1, 1, 2]]):
        consensus = mcla(members, np.ones(4), 3, seed=0)
        assert naive.same_partition(consensus.labels, members[0])
        assert (consensus.agreement == 1).all()


@pytest.mark.usefixtures("_each_cut")
@given(st.integers(0, 999), st.integers(1, 12), st.integers(1, 6))
def test_members_that_disagree_still_give_k_classes(seed, k, count):
    rng = np.random.default_rng(seed)
    members = np.array([rng.permutation(np.arange(k + 2) % k) for _ in range(count)])
    consensus = mcla(members, 10 ** rng.uniform(0, 8, k + 2), k, seed=seed)
    assert set(consensus.labels) == set(range(k))
    assert ((consensus.agreement > 0) & (consensus.agreement <= 1)).all()


@pytest.mark.skipif(not HAS_METIS, reason="pymetis has no wheels here")
@pytest.mark.parametrize("k", [2, 3, 5, 8])
def test_the_spectral_cut_finds_the_truth_as_well_as_metis(k, monkeypatch):
    rng, scores = np.random.default_rng(k), {"metis": [], "spectral": []}
    for seed in range(30):
        truth, weights = rng.choice(k, 200, p=rng.dirichlet([3] * k)), rng.uniform(1, 99, 200)
        members = np.where(rng.random((6, 200)) < 0.3, rng.integers(0, k, (6, 200)), truth)
        members = np.array([rng.permutation(k)[member] for member in members])
        for cut, found in scores.items():
            monkeypatch.setattr(module, "CUT", cut)
            found.append(adjusted_rand_score(truth, mcla(members, weights, k, seed=seed).labels))
    assert np.mean(scores["metis"]) > 0.8  # which no single member reaches
    assert np.mean(scores["spectral"]) > np.mean(scores["metis"]) - 0.01


KEYS = """
import inspect, sys
sys.modules.update(dict.fromkeys(sys.argv[1:]))
from ifsce.pipeline.methods import method_for
from ifsce.settings import METHODS, Settings
for method in METHODS:
    for stage in method_for(Settings.of({"method": method})).stages.values():
        if "mcla" in inspect.unwrap(stage.compute).__code__.co_names:
            print(f"{method}:{stage.key}")
"""


@pytest.mark.skipif(not HAS_METIS, reason="pymetis has no wheels here")
def test_the_two_cuts_share_no_checkpoint():
    with_metis, without = (
        set(subprocess.check_output([sys.executable, "-c", KEYS, *missing], text=True).split())
        for missing in ([], ["pymetis"])
    )
    assert len(with_metis) == len(without) > 1
    assert not with_metis & without
