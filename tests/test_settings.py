import json

import numpy as np
import pytest

from ifsce import UsageError
from ifsce.settings import RunSettings, Settings


def test_text_and_values_give_equal_settings():
    typed = {"k": "3", "threshold": "800", "space": " LAB", "fuzzifiers": "3, 1.5,2", "ignore_color": "#fff"}
    given = {"k": np.int64(3), "threshold": 800, "space": "lab", "fuzzifiers": [1.5, 2, 3]}
    assert Settings.of(typed) == Settings.of(given | {"ignore_color": (255, 255, 255)})
    assert Settings(k="auto") == Settings()


@pytest.mark.parametrize("color", ["#00b140", "00B140", "0,177,64", "0 177 64", "rgb(0, 177, 64)"])
def test_colours(color):
    assert Settings(ignore_color=color).ignore_color == (0, 177, 64)


def test_settings_read_back_from_json():
    settings = RunSettings(k=4, ignore_color="white", track=True)
    assert RunSettings.of(json.loads(json.dumps(settings.as_dict()))) == settings


@pytest.mark.parametrize(
    "options",
    [
        {"k": True},
        {"k": [3]},
        {"seed": -1},
        {"fuzzifiers": 2},
        {"ignore_color": "1,2"},
        {"ignore_color": (1.0, 1.0, 1.0)},
        {"track": "no"},
    ],
)
def test_a_bad_value_names_its_setting(options):
    with pytest.raises(UsageError, match=f"^{next(iter(options))} must be"):
        RunSettings.of(options)


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(UsageError, match="did you mean 'threshold'"):
        Settings.of({"treshold": 800})


def test_a_password_in_a_scheduler_s_address_is_refused_and_not_repeated():
    with pytest.raises(UsageError, match="no user or password") as refusal:
        RunSettings(scheduler="tcp://ana:hunter2@127.0.0.1:8786")
    assert "hunter2" not in str(refusal.value)
