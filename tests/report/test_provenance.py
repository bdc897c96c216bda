"""The command that the page gives must mean what the run's did."""

import shlex

import pytest

from ifsce.cli.main import _parser
from ifsce.cli.options import given_settings
from ifsce.report import provenance
from ifsce.settings import RunSettings
from ifsce.storage.backends.disk import Disk


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "regions", "detail": 0, "seed": 4_000_000_000, "max_pixels": 2_000_000_000, "workers": 0},
        {"k": 3, "smooth": True, "fuzzifiers": "1.25,3", "threshold": 1234.5678, "light": "follow"},
        {"ignore_color": "#00ff00", "ignore_tolerance": 12.5, "crop": "1,0,0,4", "range": "-100.5,3e7"},
        {"channels": "DAPI,2", "planes": "max", "level": 1, "palette": "/my 'best' $palette.json"},
        {
            "zones": "grid:4x5",
            "objects": "dry leaf,2",
            "min_area": "2 mm2",
            "split": True,
            "pixel_size": "0,5 µm",
        },
        {"names": "-{genotype}_{date}", "examples": "/strokes", "sample": 5, "ignore_label": 0},
    ],
)
def test_the_command_gives_the_same_settings(options):
    settings, inputs = RunSettings.of(options), ["/photos/*.jpg", "/a b"]
    summary = {"settings": settings.as_dict(), "input": "/", "inputs": inputs}
    command = provenance.command(provenance.arguments(summary, Disk("/out")))
    parsed = _parser().parse_args(shlex.split(command)[1:])
    assert (parsed.inputs, parsed.out, RunSettings.of(given_settings(parsed))) == (inputs, "/out", settings)
