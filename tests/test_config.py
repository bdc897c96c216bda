from pathlib import Path

import pytest

from ifsce import UsageError
from ifsce.settings import RunSettings

CLEAN = 'k = 3\nignore_color = "#00b140"\ntruth = "réf 1/a"\n'


def read(tmp_path, data):
    (tmp_path / "study.toml").write_bytes(data)
    return RunSettings.of({"config": tmp_path / "study.toml"})


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("\n", " \t\n\n  ").encode(),
        CLEAN.replace("3", '" 3 "').replace("_", "-").encode(),
        CLEAN.replace('"réf 1/a"', r"'réf 1\a'").encode(),
    ],
)
def test_a_config_as_people_save_it(tmp_path, data):
    assert read(tmp_path, data) == RunSettings(k=3, ignore_color="0,177,64", truth=tmp_path / "réf 1/a")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (CLEAN.encode("cp1252"), "UTF-8"),
        (rb'truth = "data\truth"', "single quotes"),
        ("method = “kmeans”".encode(), "straight quotes"),
        (b"threshold = 2,5", "line 1"),
        (b"max_k = 3\nmax-k = 4", "twice"),
        (b'smooth = "false"', "true or false"),
        (b"[settings]\nk = 3", "no setting 'settings'"),
    ],
)
def test_a_doubtful_config_is_refused(tmp_path, data, cause):
    with pytest.raises(UsageError, match=cause):
        read(tmp_path, data)


def test_a_missing_config_is_named():
    with pytest.raises(UsageError, match=r"gone\.toml"):
        RunSettings.of({"config": Path("gone.toml")})
