import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.scenes import collection

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_configure():
    """A shell starts a background job with SIGINT ignored, which the processes under test would inherit."""
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def data():
    """The folder of labelled images and format samples."""
    if "IFSCE_DATA" not in os.environ:
        pytest.skip("IFSCE_DATA is not set")
    return Path(os.environ["IFSCE_DATA"])


@pytest.fixture(scope="session", autouse=True)
def _own_prefect_settings(tmp_path_factory):
    """Keep the tests away from the developer's own Prefect server and database."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("PREFECT_")]:
            patch.delenv(name)
        patch.setenv("PREFECT_HOME", str(tmp_path_factory.mktemp("prefect")))
        yield


@pytest.fixture
def photos(tmp_path):
    return collection(tmp_path / "photos", 5)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"
