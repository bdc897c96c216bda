"""Flags that take back what a config file sets."""

import argparse
import json
from dataclasses import fields

import pytest

from ifsce.cli.commands import compare, run, serve
from ifsce.cli.main import main
from ifsce.cli.options import given_settings
from ifsce.settings import RunSettings

SWITCHES = [each.name for each in fields(RunSettings) if each.default is False]
# `auto` and `--classes image` give the others their defaults.
OPTIONAL = [
    each.name
    for each in fields(RunSettings)
    if each.default is None and "auto" not in each.metadata["form"] and each.name != "classes"
]


def settings(command, *flags):
    parser = argparse.ArgumentParser()
    command.declare(parser)
    required = {run: ["--out", "o"], serve: ["--out", "o", "--every", "1h"], compare: ["--truth", "t"]}
    return RunSettings.of(given_settings(parser.parse_args(["in", *required[command], *map(str, flags)])))


@pytest.mark.parametrize("command", [run, serve])
@pytest.mark.parametrize("name", SWITCHES + OPTIONAL)
def test_a_flag_takes_back_any_setting(tmp_path, command, name):
    examples = {"ignore_color": "white", "crop": "1,1,1,1", "names": "{plot}", "zones": "grid:2x2"}
    value = True if name in SWITCHES else examples.get(name, "1")
    needs = {
        "zone_field": {"zones": str(tmp_path / "z.geojson")},
        "min_area": {"objects": "1"},
        "split": {"objects": "1"},
    }
    others = {"classes": "collection"} | needs.get(name, {})
    lines = (f"{key} = {json.dumps(each)}" for key, each in (others | {name: value}).items())
    (config := tmp_path / "study.toml").write_text("\n".join(lines))
    plain = RunSettings(**others)
    assert settings(command, "--config", config) != plain
    assert settings(command, f"--no-{name.replace('_', '-')}", "--config", config) == plain


def test_compare_takes_them_too(tmp_path):
    (config := tmp_path / "study.toml").write_text('smooth = true\nscheduler = "s"')
    assert settings(compare, "--config", config, "--no-smooth", "--no-scheduler") == RunSettings(truth="t")


def test_the_last_flag_wins():
    assert settings(run, "--no-mask", "--mask", "m", "--no-smooth", "--smooth") == RunSettings(
        mask="m", smooth=True
    )
    assert settings(run, "--mask", "m", "--no-mask", "--smooth", "--no-smooth") == RunSettings()


def test_a_run_obeys_them(photos, out, tmp_path, capsys):
    (config := tmp_path / "study.toml").write_text(
        'k = 3\nworkers = 0\nquiet = true\nmask = "gone"\nsample = 2'
    )
    call = ["run", str(photos), "--out", str(out), "--config", str(config)]
    assert main([*call, "--no-quiet", "--no-mask", "--no-sample"]) == 0
    assert "0 of 5 images" in capsys.readouterr().err
    assert main([*call, "--no-smoth"]) == 2
    assert "did you mean --no-smooth?" in capsys.readouterr().err
