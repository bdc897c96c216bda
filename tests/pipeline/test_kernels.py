import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ifsce
from ifsce.pipeline.kmeans import group_means

NOTICE = "ifsce: compiling"
SCALED = """
from ifsce.pipeline.factor import factor
from ifsce.pipeline.kernels import kernel

@kernel
def scaled(value: int) -> int:
    return factor() * value
"""
FACTOR = """
from ifsce.pipeline.kernels import helper

@helper
def factor():
    return {}
"""
COMPILE = "from ifsce.pipeline.kernels import ensure_compiled; ensure_compiled()"
USE = "from ifsce.pipeline.scaled import scaled; print(scaled(1))"


def python(code, folder=None, **environment):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    command = [sys.executable, "-B", "-W", "error", "-c", code]
    done = subprocess.run(command, cwd=folder, env=inherited | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture
def install(tmp_path):
    """A package with the real machinery and one small kernel, whose helper is in another file."""
    pipeline = tmp_path / "ifsce/pipeline"
    pipeline.mkdir(parents=True)
    shutil.copy(Path(ifsce.__file__).parent / "pipeline/kernels.py", pipeline)
    (pipeline.parent / "__init__.py").touch()
    (pipeline / "__init__.py").touch()
    (pipeline / "scaled.py").write_text(SCALED)
    (pipeline / "factor.py").write_text(FACTOR.format(2))
    return tmp_path


def test_only_the_first_call_compiles_until_a_helper_changes(install):
    assert python("import ifsce.pipeline.scaled", install).stderr == ""
    assert python(COMPILE, install).stderr.count(NOTICE) == 1
    warm = python(f"{COMPILE}; {USE}", install)
    assert (warm.stdout, warm.stderr) == ("2\n", "")
    python(
        f"{USE}; import sys; assert 'numba.np.arraymath' not in sys.modules, 'the compiler was set up'",
        install,
    )

    (install / "ifsce/pipeline/factor.py").write_text(FACTOR.format(3))
    assert python(f"{COMPILE}; {USE}", install).stdout == "3\n"


def test_a_compile_that_was_cut_short_is_finished(install):
    cache = install / "cache"
    python(COMPILE, install, NUMBA_CACHE_DIR=str(cache))
    for unwritten in [*cache.rglob("*.nbc"), *cache.rglob("compiled-*")]:
        unwritten.unlink()
    assert NOTICE in python(COMPILE, install, NUMBA_CACHE_DIR=str(cache)).stderr
    assert python(USE, install, NUMBA_CACHE_DIR=str(cache)).stderr == ""


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME places the user's cache on Linux only")
def test_an_install_that_cannot_be_written_uses_the_users_cache_or_none(install):
    blocked = install / "ifsce/pipeline/__pycache__"
    blocked.touch()
    python(COMPILE, install, XDG_CACHE_HOME=str(install / "home"))
    assert list((install / "home").rglob("*.nbc"))
    uncached = python(f"{COMPILE}; {USE}", install, XDG_CACHE_HOME=str(blocked))
    assert uncached.stdout == "2\n"
    assert "NUMBA_CACHE_DIR" in uncached.stderr


def test_a_kernel_takes_read_only_arrays_but_no_other_type_or_stride():
    points, weights, groups = np.ones((4, 2)), np.ones(4), np.zeros(4, np.int64)
    points.flags.writeable = False
    assert group_means(points, weights, groups)[1].tolist() == [4]
    for other in points.astype(np.float32), np.asfortranarray(points):
        with pytest.raises(TypeError):
            group_means(other, weights, groups)


def test_the_compiler_changes_no_label_and_no_heavy_library_is_imported():
    code = """
import sys, numpy as np, ifsce
rng = np.random.default_rng(0)
image = rng.integers(0, 256, (14, 3), np.uint8)[rng.integers(0, 14, (30, 40))]
for k, landmarks in (3, 8), (None, 64):
    options = {"fuzzifiers": (1.5, 2, 3), "landmarks": landmarks, "max_k": 3}
    print(ifsce.segment(image, k, mask=image[..., 0] > 30, **options).labels.tolist())
assert not {"prefect", "dask", "distributed", "zarr"} & set(sys.modules)
"""
    assert python(code, NUMBA_DISABLE_JIT="1").stdout == python(code).stdout
