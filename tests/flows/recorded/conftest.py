import pytest

from tests.servers import prefect_server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """A Prefect server is slow to start, so the tests share one."""
    with prefect_server(tmp_path_factory.mktemp("server")) as running:
        yield running
