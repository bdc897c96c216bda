import numba
import numpy as np
import pytest

from ifsce.pipeline.clustering.small_eigen import diagonalize
from ifsce.pipeline.clustering.spectral import embed, embed_each, leading
from ifsce.pipeline.paper.nystrom import landmarks_first
from tests import naive

compiled_diagonalize = numba.njit(lambda matrix: diagonalize(matrix))


def similarity_of_rank_5(signs):
    features = np.random.default_rng(0).random((30, 5)) * [1, 1, 1, 0.3, 0.3] + 0.1
    return features * signs @ features.T


def embedded(similarity, landmarks, weights):
    order = np.random.default_rng(1).permutation(len(similarity))
    block = similarity[order[:landmarks]][:, order].astype(np.float32)
    return embed(block[:, :landmarks], block[:, landmarks:], order, weights, 3)


@pytest.mark.parametrize("landmarks", [5, 12, 30], ids=["regular", "singular", "exact"])
@pytest.mark.parametrize("signs", [[1, 1, 1, 1, 1], [1, 1, 1, 1, -1]], ids=["definite", "indefinite"])
def test_blocks_give_the_dense_embedding(signs, landmarks):
    similarity = similarity_of_rank_5(signs)
    rows, expected = embedded(similarity, landmarks, np.ones(30)), naive.embedding(similarity, 3)
    np.testing.assert_allclose(rows @ rows.T, expected @ expected.T, atol=1e-3)


@pytest.mark.parametrize("landmarks", [12, 30])
def test_weights_equal_repeated_rows(landmarks):
    similarity, counts = similarity_of_rank_5(1), np.arange(30) % 3 + 1
    rows = embedded(similarity, landmarks, counts.astype(float)).repeat(counts, axis=0)
    expected = naive.embedding(similarity.repeat(counts, axis=0).repeat(counts, axis=1), 3)
    np.testing.assert_allclose(rows @ rows.T, expected @ expected.T, atol=1e-3)


def test_a_point_unlike_every_landmark_gives_no_nan():
    rows = embed(np.eye(2, dtype=np.float32), np.zeros((2, 1), np.float32), np.arange(3), np.ones(3), 2)
    assert np.linalg.norm(rows, axis=1).tolist() == [1, 1, 0]


def test_landmarks_reach_outlying_points():
    assert landmarks_first(np.array([[0.0], [1], [2], [50], [51], [100]]), 3).tolist() == [0, 3, 5, 1, 2, 4]


@pytest.mark.parametrize(
    "spectrum",
    [
        0.7 ** np.arange(120),
        np.r_[1, 1, 1, 0.5 * 0.9 ** np.arange(117)],
        np.r_[1, 0.5, 0.2, np.zeros(117)],
        np.r_[0.9, 0.5, 0.3, 0.1, -np.linspace(0.1, 1, 116)],
        np.r_[1 - 1e-5 * np.arange(60), np.linspace(0.99, 0, 60)],
    ],
    ids=["falling", "repeated", "singular", "indefinite", "crowded"],
)
def test_the_leading_vectors_of_a_large_matrix(spectrum):
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(120, 120)))[0]
    values, vectors = leading(basis * spectrum @ basis.T, 3)
    np.testing.assert_allclose(values, spectrum[:3], atol=1e-9)
    np.testing.assert_allclose(vectors.T @ vectors, basis[:, :3] @ basis[:, :3].T, atol=1e-6)


@pytest.mark.parametrize("landmarks", [12, 30])
def test_weak_vectors_can_be_dropped(landmarks):
    features = np.random.default_rng(0).normal(size=(30, 4)) * [0, 0.2, 0.15, 0.01] + [1, 0, 0, 0]
    block = (features[:landmarks] @ features.T).astype(np.float32)
    rows = embed(block[:, :landmarks], block[:, landmarks:], np.arange(30), np.ones(30), 5, weakest=0.05)
    expected = naive.embedding(features @ features.T, 3)
    np.testing.assert_allclose(rows @ rows.T, expected @ expected.T, atol=1e-3)


@pytest.mark.parametrize(("landmarks", "n"), [(12, 12), (5, 12), (110, 110)])
def test_embedding_several_at_once_is_embedding_each(landmarks, n):
    rng = np.random.default_rng(0)
    points, order, weights = rng.random((3, n, 1)), rng.permutation(n), 1 + rng.random(n)
    blocks = np.exp(-9 * (points - points.transpose(0, 2, 1)) ** 2)[:, :landmarks].astype(np.float32)
    for rows, block in zip(embed_each(blocks, order, weights, 3), blocks, strict=True):
        expected = embed(*np.hsplit(block, [landmarks]), order, weights, 3)
        np.testing.assert_allclose(rows @ rows.T, expected @ expected.T, atol=1e-9)


@pytest.mark.parametrize("n", [1, 2, 3, 11, 32])
@pytest.mark.parametrize("kind", ["dense", "repeated", "graded", "blocks", "zero"])
def test_a_small_matrix_is_diagonalized(n, kind):
    rng = np.random.default_rng(n)
    turn, rows = np.linalg.qr(rng.normal(size=(n, n))).Q, np.arange(n)
    matrix = {
        "dense": turn * rng.uniform(-1, 1, n) @ turn.T,
        "repeated": turn * (rows % 2) @ turn.T,
        "graded": turn * 0.01**rows @ turn.T,
        "blocks": (rows[:, None] % 3 == rows % 3) / n,
        "zero": np.zeros((n, n)),
    }[kind]
    vectors = compiled_diagonalize(worked := matrix.copy())
    np.testing.assert_allclose(vectors @ vectors.T, np.eye(n), atol=1e-13)
    np.testing.assert_allclose(vectors.T * worked.diagonal() @ vectors, matrix, atol=1e-13)
