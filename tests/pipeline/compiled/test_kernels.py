import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import ifsce
from ifsce.pipeline.clustering.kmeans import group_means
from ifsce.processes.cores import cores

NOTICE = "ifsce: compiling"
MODULES = {
    "scaled": """
from ifsce.pipeline import limits
from ifsce.pipeline.factor import factor
from ifsce.pipeline.compiled.kernels import kernel, rare_kernel

@rare_kernel
def unused(value: int) -> int:
    return value

@kernel
def scaled(value: int) -> int:
    return factor() * value + limits.OFFSET

@kernel
def negated(value: int) -> int:
    return -value
""",
    "factor": """
from ifsce.pipeline.compiled.kernels import helper
from ifsce.pipeline.limits import TABLE

@helper
def factor():
    return 2 * TABLE[1500]
""",
    "limits": "import numpy as np; OFFSET = 0; TABLE = np.ones(3000, np.int64); TABLE[1500] = 1",
}
USE = "from ifsce.pipeline.scaled import scaled; print(scaled(1))"
SAVED = "[cache] data saved"


def python(code, folder=None, **environment):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    command = [sys.executable, "-B", "-W", "error", "-c", code]
    done = subprocess.run(command, cwd=folder, env=inherited | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture
def install(tmp_path):
    """A package with the real machinery and small kernels, whose helper and constants are in other files."""
    pipeline = tmp_path / "ifsce/pipeline"
    pipeline.mkdir(parents=True)
    for part in "pipeline/compiled", "processes":
        source = Path(ifsce.__file__).parent / part
        shutil.copytree(source, pipeline.parent / part, ignore=shutil.ignore_patterns("__pycache__"))
    (pipeline.parent / "__init__.py").touch()
    (pipeline / "__init__.py").touch()
    for name, source in MODULES.items():
        (pipeline / f"{name}.py").write_text(source)
    return tmp_path


def use(install):
    """The kernel's answer, and how many kernels were compiled for it."""
    printed = python(USE, install, NUMBA_DEBUG_CACHE="1").stdout
    return int(printed.split()[-1]), printed.count(SAVED)


def test_a_kernel_is_compiled_when_first_called_and_never_again(install):
    assert python("import ifsce.pipeline.scaled", install).stderr == ""
    assert python(USE, install).stderr.count(NOTICE) == 1
    assert use(install) == (2, 0)
    assert len(list(install.rglob("*.nbc"))) == 1
    python("from ifsce.pipeline.compiled.kernels import compile_all; compile_all()", install)
    assert len(list(install.rglob("*.nbc"))) == 3


def test_an_edit_to_an_imported_helper_or_constant_takes_effect(install):
    assert use(install) == (2, 1)
    for module, old, new, expected in [
        ("factor", "2 *", "3 *", 3),
        ("limits", "] = 1", "] = 2", 6),
        ("limits", "OFFSET = 0", "OFFSET = 1", 7),
    ]:
        path = install / f"ifsce/pipeline/{module}.py"
        path.write_text(path.read_text().replace(old, new))
        assert use(install) == (expected, 1)


def test_a_damaged_cache_is_compiled_again(install):
    def flipped(data):
        return data[:500] + bytes([data[500] ^ 1]) + data[501:]

    use(install)
    for pattern, damage in [
        ("*.nbi", lambda data: b""),
        ("*.nbi", flipped),
        ("*.nbc", lambda data: data[: len(data) // 2]),
        ("*.nbc", flipped),
        ("*.sum", lambda data: b""),
    ]:
        (path,) = install.rglob(pattern)
        path.write_bytes(damage(path.read_bytes()))
        assert use(install) == (2, 1)
    assert use(install) == (2, 0)


def test_processes_that_start_at_once_compile_each_kernel_once_and_say_so_once(install):
    code = "from ifsce.pipeline.scaled import *; print(negated(scaled(1)))"
    with ThreadPoolExecutor(3) as pool:
        done = list(pool.map(lambda _: python(code, install, NUMBA_DEBUG_CACHE="1"), range(3)))
    assert [each.stdout.split()[-1] for each in done] == ["-2"] * 3
    assert sum(each.stdout.count(SAVED) for each in done) == 2
    assert sum(each.stderr.count(NOTICE) for each in done) == 1


@pytest.mark.skipif(cores() < 2, reason="one core has no assistant")
def test_another_core_compiles_what_the_chosen_method_will_need_and_no_more(install):
    pipeline = install / "ifsce/pipeline"
    (pipeline / "methods").mkdir()
    head = "from ifsce.pipeline.compiled.kernels import kernel\n"
    for module in "needed", "bystander":
        bodies = (f"@kernel\ndef {name}(value: int) -> int:\n    return value\n" for name in "abcd")
        (pipeline / f"{module}.py").write_text(head + "".join(bodies))
    (pipeline / "methods/chosen.py").write_text("from ifsce.pipeline.needed import a")
    code = f"import ifsce.pipeline.bystander, ifsce.pipeline.methods.chosen, psutil\n{USE}\n"
    python(code + "psutil.wait_procs(psutil.Process().children())", install)
    modules = [path.name.partition(".")[0] for path in install.rglob("*.nbc")]
    assert sorted(modules) == ["needed"] * 4 + ["scaled"] * 2


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME places the user's cache on Linux only")
def test_an_install_that_cannot_be_written_uses_the_users_cache_or_none(install):
    blocked = install / "ifsce/pipeline/__pycache__"
    blocked.touch()
    python(USE, install, XDG_CACHE_HOME=str(install / "home"))
    assert list((install / "home").rglob("*.nbc"))
    uncached = python(USE, install, XDG_CACHE_HOME=str(blocked))
    assert uncached.stdout == "2\n"
    assert "NUMBA_CACHE_DIR" in uncached.stderr


def test_every_kernel_has_the_same_cache_files_in_every_process():
    code = """
import pkgutil, ifsce.pipeline
from ifsce.pipeline.compiled import kernels
for module in pkgutil.walk_packages(ifsce.pipeline.__path__, "ifsce.pipeline."):
    __import__(module.name)
print(*(each._seal for each in kernels._KERNELS))
"""
    assert python(code, PYTHONHASHSEED="1").stdout == python(code, PYTHONHASHSEED="2").stdout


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
