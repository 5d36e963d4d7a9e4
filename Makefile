PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)

CXX_SOURCES = $(shell find cpp benchmarks -name '*.cpp' -o -name '*.h')

.PHONY: build test lint format

# An editable install. The build folder is kept, so only changed files are compiled.
build: $(VENV)/.ready
	$(BIN)/python -m pip install --quiet --no-build-isolation --editable . --config-settings build-dir=build/lathe

test: build
	$(BIN)/python -m pytest -q
	$(BIN)/lit -sv test/lit

lint: $(VENV)/.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(CXX_SOURCES)

format: $(VENV)/.ready
	$(BIN)/ruff check --fix --select I,RUF022 .
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(CXX_SOURCES)

$(VENV)/.ready: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	$(BIN)/python -m pip install --quiet --group dev
	touch $@
