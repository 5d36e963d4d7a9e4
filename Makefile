PYTHON ?= python3
VENV ?= .venv
# Set it to ON for work on the C++.
INCREMENTAL ?= OFF
BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)

CXX_SOURCES = $(shell find cpp benchmarks -name '*.cpp' -o -name '*.h')

SCENARIOS := empty_module top_level_pattern clip_square reduce_dead_op parallel_lowering miscompile

.PHONY: build demo test test-install bench lint format

# An editable install. The build folder is kept, so only changed files are compiled. --verbose shows the progress.
build: $(VENV)/.ready
	$(BIN)/python -m pip install --verbose --no-deps --no-build-isolation --editable . --config-settings build-dir=build/lathe \
	  --config-settings cmake.define.LATHE_INCREMENTAL=$(INCREMENTAL)
	$(BIN)/python -m compileall -q python

demo: build
	@for name in $(SCENARIOS); do \
	  printf '\n######## examples/%s.py\n\n' $$name && $(BIN)/python examples/$$name.py || exit; \
	done

test: build
	$(BIN)/lit -sv test/lit examples/*/test
	$(BIN)/python -m pytest -q --numprocesses auto --dist loadfile

test-install:
	test/install.sh wheel $(PYTHON)
	test/install.sh git $(PYTHON)

# CORPUS is a folder whose comparable.txt lists .mlir files to canonicalize.
bench: build build/xdsl
	cmake -S benchmarks/peer -B build/peer -G Ninja -DCMAKE_BUILD_TYPE=Release -DPython_EXECUTABLE=$(BIN)/python
	cmake --build build/peer
	PYTHONPATH=build/peer $(BIN)/python benchmarks/rewrites.py --xdsl build/xdsl $(if $(CORPUS),--corpus $(CORPUS))
	for name in core rules conversion dialects analyses growth results lowering schedules proofs traces startup; do \
	  PYTHONPATH=build/peer $(BIN)/python benchmarks/$$name.py || exit; \
	done

# xDSL's wheel installs packages named `tests` and `benchmarks`, so it stays out of the environment.
build/xdsl: | $(VENV)/.ready
	$(BIN)/python -m pip install --quiet --target $@ 'xdsl==0.75.*'

# The build installs the types of `mlir`.
lint: build
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	cmake --build build/lathe --target check-layers
	$(BIN)/clang-format --dry-run --Werror $(CXX_SOURCES)

format: $(VENV)/.ready
	$(BIN)/ruff check --fix --select I,RUF022 .
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(CXX_SOURCES)

$(VENV)/.ready: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	@echo 'Installing MLIR and the development tools'
	$(BIN)/python -m pip install --quiet --group dev
	touch $@
