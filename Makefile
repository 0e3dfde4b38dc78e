PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run test lint docs speed board install

run: install
	$(BIN)/readoutbench run --rep resnet50 --task contact

# One thread for each worker: two libraries' thread pools on the same cores slow each other many times over.
test: install
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The theme's notice is about MkDocs 2, which pyproject.toml rules out.
docs: install
	NO_MKDOCS_2_WARNING=1 PATH="$(abspath $(BIN)):$$PATH" $(BIN)/python -m mkdocs build

speed: install
	$(BIN)/python -m benchmarks.speed

board: install
	$(BIN)/readoutbench run --sweep leaderboard/board.toml --out leaderboard/results
	$(BIN)/python scripts/manual/papers.py
	$(MAKE) docs
	$(BIN)/readoutbench leaderboard leaderboard/results --stimuli --out site

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
