# Every target sets up what it needs in .venv, at the versions in requirements.lock.
PYTHON ?= python3
BIN := .venv/bin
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
check-windows: $(BIN)/uv
	PATH="$(CURDIR)/$(BIN):$$PATH" tests/windows/run.sh .venv/windows

# Run this after changing the dependencies in pyproject.toml.
lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-annotate --custom-compile-command "make lock" --output-file requirements.lock
	echo datumaro | $(BIN)/uv pip compile --quiet - --universal --python-version 3.11 \
		--no-annotate --custom-compile-command "make lock" --output-file tests/exports/datumaro.lock

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv==0.14.0

.venv/ready: $(BIN)/uv requirements.lock pyproject.toml
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode \
		--requirements requirements.lock --build-constraints requirements.lock --editable .
	touch $@

# Datumaro, which reads exports back in the tests, needs older libraries than ifsce is tested with.
.venv/datumaro/ready: $(BIN)/uv tests/exports/datumaro.lock
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/datumaro
	$(BIN)/uv pip install --quiet --python .venv/datumaro/bin/python --requirements tests/exports/datumaro.lock
	touch $@
