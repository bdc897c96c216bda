import pytest

from ifsce.storage.backends import outages
from ifsce.storage.backends.locations import open_folder


@pytest.fixture(scope="session")
def _s3_server():
    from tests.buckets import Server

    with Server().running() as server:
        yield server


@pytest.fixture
def s3(_s3_server, monkeypatch, tmp_path):
    """An S3 server with the empty bucket `lab`."""
    _s3_server.enter(monkeypatch, tmp_path)
    return _s3_server


@pytest.fixture(params=["disk", "s3"])
def folder(request, tmp_path):
    """A folder of each kind that does not exist yet, under a name that a URL or a glob could misread."""
    if request.param == "s3":
        request.getfixturevalue("s3")
    return open_folder(f"{'s3://lab' if request.param == 's3' else tmp_path}/é [1]%20#+")


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr(outages, "_FIRST_PAUSE", 0.001)


@pytest.fixture
def impatient(monkeypatch, quick_retries):
    monkeypatch.setattr(outages, "PATIENCE", 0.2)


@pytest.fixture
def short_lease(monkeypatch):
    monkeypatch.setattr("ifsce.storage.backends.lease.TERM", 2.0)
