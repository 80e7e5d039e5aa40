PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test test-browser test-slow test-wine lint bench config pin

demo: $(VENV)/.product
	$(BIN)/trader demo

# Two workers with one OpenCL thread each; results do not depend on the number of threads.
test: $(VENV)/.dev
	TRADER_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

test-browser: $(VENV)/.dev
	$(BIN)/pytest -m browser

test-slow: $(VENV)/.dev
	$(BIN)/pytest -m slow

test-wine: $(VENV)/.dev
	TRADER_WINDOWS_PYTHON=$$(PYTHON=$(BIN)/python tests/bridge/prepare_wine.sh build/wine-python) $(BIN)/pytest -m wine

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks

config: $(VENV)/.product
	rm -f config.toml && $(BIN)/trader init

# Needs uv. The pins hold for every platform and supported Python.
pin:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.14 --upgrade --no-header --no-annotate \
		--quiet --output-file constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python $(INSTALL) --editable .
	touch $@

$(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python $(INSTALL) --editable '.[$*]'
	touch $@
