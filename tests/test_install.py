import os
import re
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path


def test_the_wheel_holds_the_whole_package_and_runs_outside_the_checkout(pytestconfig, tmp_path, photos, out):
    root = pytestconfig.rootpath
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=root, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        shipped = {name for name in wheel.namelist() if ".dist-info/" not in name}
    files = (path for path in (root / "ifsce").rglob("*") if path.is_file())
    assert shipped == {path.relative_to(root).as_posix() for path in files if "__pycache__" not in path.parts}

    # The compiler is off, to spare this copy its first compilation.
    env = os.environ | {"PYTHONPATH": str(tmp_path / "site"), "NUMBA_DISABLE_JIT": "1"}
    script = (
        "import sys, ifsce; print(ifsce.__file__, len(ifsce.run(*sys.argv[1:], k=2, method='ifsce-paper')))"
    )
    program = [sys.executable, "-c", script, photos / "000.png", out]
    done = subprocess.run(program, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.stdout == f"{tmp_path}/site/ifsce/__init__.py 1\n", done.stderr


def test_every_library_that_the_source_imports_is_a_dependency():
    root = Path(__file__).parents[1]
    source = "\n".join(path.read_text("utf-8") for path in root.glob("ifsce/**/*.py"))
    imported = {a or b for a, b in re.findall(r"^ *(?:import (\w+)|from (\w+)\S* import )", source, re.M)}
    project = tomllib.loads((root / "pyproject.toml").read_text())["project"]
    extras = (
        need for name, needs in project["optional-dependencies"].items() if name != "dev" for need in needs
    )
    needs = (re.match(r"[\w\[\]-]+", need)[0].lower() for need in (*project["dependencies"], *extras))
    declared = {word for need in needs for word in re.findall(r"\w+", need.replace("-", "_"))}
    homes = packages_distributions()
    for module in imported - {"ifsce", *sys.stdlib_module_names}:
        assert declared & {name.lower().replace("-", "_") for name in homes[module]}, module
