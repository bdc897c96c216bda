import pytest

import ifsce
from tests.flows.running import IMAGES, Gate
from tests.scenes import collection, published


@pytest.fixture(scope="session")
def many(tmp_path_factory):
    return collection(tmp_path_factory.mktemp("many") / "photos", IMAGES)


@pytest.fixture(scope="session")
def undisturbed(many, tmp_path_factory):
    return published(ifsce.run(many, tmp_path_factory.mktemp("out"), k=3, workers=0).out)


@pytest.fixture
def gate(tmp_path_factory, monkeypatch):
    return Gate(tmp_path_factory.mktemp("gate"), monkeypatch)
