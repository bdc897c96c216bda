#!/usr/bin/env bash
# Run tests on Windows' own build of Python, under Wine: run.sh FOLDER [pytest's arguments]
# It needs wine, micromamba and uv, and keeps that Python and Wine's drive in FOLDER.
set -euo pipefail
cd "$(dirname "$0")/../.."
mkdir -p "$1"
folder="$(cd "$1" && pwd)"
shift
version="$(cat .python-version)"

if ! cmp -s requirements.lock "$folder/installed.lock"; then
    rm -rf "$folder/python"
    micromamba create --yes --quiet --prefix "$folder/python" --channel conda-forge --platform win-64 python="$version"
    rm "$folder/python/DLLs/_wmi.pyd" # Python asks it for the platform, and under Wine it does not answer
    # Wheels only, so this also shows that Windows needs no compiler.
    uv pip install --quiet --target "$folder/python/Lib/site-packages" --only-binary :all: \
        --python-platform windows --python-version "$version" --constraints requirements.lock \
        --requirements pyproject.toml --extra all hypothesis pytest scikit-image scikit-learn
    # Wine 8 lacks this call, which shutil can do without.
    echo "import _winapi; vars(_winapi).pop('CopyFile2', None)" >"$folder/python/Lib/site-packages/wine.pth"
    cp requirements.lock "$folder/installed.lock"
fi

# Wine's own C runtime lacks functions that NumPy calls. Its offers to install Mono and Gecko are declined.
export WINEDLLOVERRIDES="ucrtbase=n,b;mscoree,mshtml=" WINEPREFIX="$folder/wine" WINEDEBUG=-all
export PYTHONPATH="Z:$PWD" NUMBA_CACHE_DIR="Z:$folder/kernels"
unset IFSCE_DATA
# Python cannot use the files that Wine hands it as standard streams, but it can use pipes.
python() { : | wine "$folder/python/python.exe" "$@" 2>&1 | cat; }

python -m ifsce run docs/report.jpg --out "C:/first-run-$$" --quiet # which compiles the default's kernels
python -m pytest -v -p no:cacheprovider "${@:-@tests/windows/selection.txt}"
