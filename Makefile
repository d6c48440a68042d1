# The first Python on the PATH that is 3.11 or later.
PYTHON ?= $(shell for name in python3 python python3.14 python3.13 python3.12 python3.11; do \
	$$name -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$name && break; done)
VENV ?= .venv
RUNS ?= 1000 10000
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --editable
EVERY_EXTRA := autogen,langchain,lint,mcp,otel,postgres,semantic,test

.PHONY: demo test lint bench everything docs

demo: $(VENV)/has-core
	@$(BIN)/aiobr demo

test: $(VENV)/has-test
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/python -m pytest --quiet --numprocesses auto --dist loadfile

lint: everything
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/has-core
	$(BIN)/python benchmarks/sessions.py
	$(BIN)/python benchmarks/interfaces.py
	$(BIN)/python benchmarks/real_logs.py
	$(BIN)/python benchmarks/long_runs.py
	$(BIN)/python benchmarks/baselines.py
	$(BIN)/python benchmarks/validate.py
	$(BIN)/python benchmarks/hooks.py
	$(BIN)/python benchmarks/rounds.py
	$(BIN)/python benchmarks/scale.py --runs $(RUNS)

docs: $(VENV)/has-core
	$(BIN)/python scripts/generate.py
	$(BIN)/python scripts/reference.py

# Every extra but crewai, which cannot share an environment with mcp.
everything: $(VENV)/has-everything

$(BIN)/python:
	@test -n "$(PYTHON)" || { echo "aiobr-graph needs Python 3.11 or later"; exit 1; }
	@echo "Setting up $(VENV)"
	@$(PYTHON) -m venv $(VENV)

$(VENV)/has-core: pyproject.toml | $(BIN)/python
	@$(INSTALL) . && touch $@

$(VENV)/has-test: pyproject.toml | $(BIN)/python
	@$(INSTALL) '.[test]' && touch $@ $(VENV)/has-core

$(VENV)/has-everything: pyproject.toml | $(BIN)/python
	@$(INSTALL) '.[$(EVERY_EXTRA)]' && touch $@ $(VENV)/has-test $(VENV)/has-core
