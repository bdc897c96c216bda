"""A format is added as docs/architecture.md says: by one module, with no edit to any other."""

import json
import subprocess
import sys

import numpy as np

from tests.samples import stripes

READER = """
import numpy as np

from ifsce.storage.inputs.sources import Source
from ifsce.storage.inputs.sources.axes import Axes
from ifsce.storage.inputs.sources.instruments import bands_of, scene_of

NAME, SIGNATURE = "NumPy", rb"\\x93NUMPY"


class Reader(Source):
    def _describe(self, opening):
        self._stack = stack = np.load(opening.file)
        axes = Axes("T", stack.shape[:1])
        return [scene_of([stack.shape[1:]], axes, 1, stack.dtype, ["GFP"], pixel_size=(2e-6, 2e-6))]

    def _raster(self, plane, level, window):
        return bands_of([self._stack[plane.t]], self.scenes[0])
"""

SCRIPT = """
from ifsce.storage.inputs import readers

readers.__path__.append("added")

import ifsce
from ifsce.flows.export import export

run = ifsce.run(["in"], "out", k=3, channels=["GFP"], quiet=True)
export("out", "ome-zarr", "exported", quiet=True)
print(run.areas.groupby("path")["area"].sum().round().to_json())
"""


def test_one_module_gives_a_format_runs_planes_units_and_exports(tmp_path):
    for name in "added", "in":
        (tmp_path / name).mkdir()
    (tmp_path / "added/npy.py").write_text(READER)
    np.save(tmp_path / "in/a.npy", np.stack([stripes(), 2 - stripes()]).astype(np.uint16) * 1000)
    done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()
    assert json.loads(done.stdout) == {"a.npy/t00": 32 * 48 * 4, "a.npy/t01": 32 * 48 * 4}
    assert (tmp_path / "exported/a.npy/t01.ome.zarr/labels/classes/zarr.json").exists()
