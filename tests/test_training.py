import numpy as np
import pytest
from skimage import data as photographs

from ifsce.pipeline.metrics import table_scores
from ifsce.pipeline.regions.features import FLOORS
from ifsce.pipeline.regions.network import WEIGHTS, fitted
from training import regions as training


def test_the_weights_are_written_as_they_are_read():
    assert training.as_text(fitted()) == WEIGHTS.read_text()


def test_a_lesson_says_what_the_merge_would_do_to_the_variation_of_information():
    image = photographs.coffee()[::10, ::10]
    graph, shared, starts = training.example(image, [image[..., 0] // 90, image[..., 1] // 60])
    numbers = 2.0 ** np.arange(len(graph.pairs))[None]
    drawn, targets = training.lessons("coarse", graph, numbers, shared, 2, np.random.default_rng(0))

    def voi(table):
        return np.mean([table_scores(part)["voi"] for part in np.split(table, starts[1:-1], axis=1)])

    for pair, target in zip(graph.pairs[drawn[:, 0].astype(int)], targets, strict=True):
        merged = np.vstack([np.delete(shared, pair, axis=0), shared[pair].sum(axis=0)])
        areas = shared[pair].sum(axis=1, dtype=float) / 2
        stake = -(areas * np.log2(areas / areas.sum())).sum() / image[..., 0].size
        assert voi(merged) - voi(shared) == pytest.approx(stake * (2 * target - 1), abs=1e-6)


def test_a_network_learns_a_rule_that_no_line_could(monkeypatch):
    monkeypatch.setitem(training.STEPS, "fine", 600)
    rng = np.random.default_rng(0)
    inputs = rng.normal(3, 2, (9000, len(FLOORS))).astype(np.float32)
    rule = (inputs[:, 0] > 3) ^ (inputs[:, 1] > 3)
    (network,) = training.learn("fine", [(inputs[:8000], rule[:8000].astype(np.float32))], rng)
    assert ((network.odds(np.exp2(inputs[8000:].T)) > 1) == rule[8000:]).mean() > 0.9
