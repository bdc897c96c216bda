import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of labelled images and format samples."""
    if "IFSCE_DATA" not in os.environ:
        pytest.skip("IFSCE_DATA is not set")
    return Path(os.environ["IFSCE_DATA"])
