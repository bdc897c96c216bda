# Every target sets up what it needs in .venv, at the versions in requirements.lock.
PYTHON ?= python3
BIN := .venv/bin
UV := .venv/uv/bin/uv
# The tests start many processes, which would each compile their imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo check check-windows lint test lock

demo: .venv/ready
	$(BIN)/python examples/photographs.py demo/photographs
	$(BIN)/ifsce run demo/photographs --out demo/results -k 4

check: lint test

lint: .venv/ready
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

test: .venv/ready .venv/datumaro/ready
	$(BIN)/python -c "from ifsce.pipeline.compiled.kernels import compile_all; compile_all()"
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

# On Linux, with wine and micromamba installed.
check-windows: $(UV)
	PATH="$(CURDIR)/$(dir $(UV)):$$PATH" tests/windows/run.sh .venv/windows

# Run this after changing the dependencies in pyproject.toml.
lock: $(UV)
	$(UV) pip compile --quiet pyproject.toml --extra dev --universal --python-version $$(cat .python-version) \
		--no-annotate --custom-compile-command "make lock" --output-file requirements.lock
	echo datumaro | $(UV) pip compile --quiet - --universal --python-version $$(cat .python-version) \
		--no-annotate --custom-compile-command "make lock" --output-file tests/exports/datumaro.lock

$(UV):
	$(PYTHON) -m venv .venv/uv
	.venv/uv/bin/pip install --quiet uv==0.14.1

# uv finds the Python that .python-version names, or fetches it.
.venv/ready: $(UV) .python-version requirements.lock pyproject.toml
	$(UV) venv --quiet --allow-existing .venv
	$(UV) pip install --quiet --python $(BIN)/python --compile-bytecode \
		--requirements requirements.lock --build-constraints requirements.lock --editable .
	touch $@

# Datumaro, which reads exports back in the tests, needs older libraries than ifsce is tested with.
.venv/datumaro/ready: $(UV) tests/exports/datumaro.lock
	$(UV) venv --quiet --clear .venv/datumaro
	$(UV) pip install --quiet --python .venv/datumaro/bin/python --requirements tests/exports/datumaro.lock
	touch $@
