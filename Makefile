# Each target sets up what it needs in .venv. PYTHON must be 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin
PARALLEL ?= --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: fuzz demo test test-all test-hindsight lint docs bench bench-users bench-streams bench-search bench-writes install

demo: .venv/.installed
	@exec $(BIN)/memwarden demo $(ARGS)

test: .venv/.installed-dev
	$(BIN)/pytest -q $(PARALLEL) $(ARGS)

# Also the tests that need nginx, oauth2-proxy, PostgreSQL, Node or LangGraph.
# Only those: ARGS='-m programs'.
test-all: .venv/.installed-dev
	PYTHON=$(BIN)/python scripts/install-programs
	$(BIN)/pytest -q $(PARALLEL) -m 'not hindsight' $(ARGS)

# Against a real Hindsight, which it installs into .hindsight. It takes micromamba.
test-hindsight: .venv/.installed-dev
	PYTHON=$(BIN)/python scripts/install-hindsight
	PATH="$(CURDIR)/.hindsight/postgres/bin:$$PATH" $(BIN)/pytest -q -m hindsight tests/directory/hindsight tests/cli/verify $(ARGS)

# The parsers' property tests, unseeded and with many more examples.
EXAMPLES ?= 20000
fuzz: .venv/.installed-dev
	FUZZ_EXAMPLES=$(EXAMPLES) $(BIN)/pytest -q $(PARALLEL) tests/wire tests/profiles/test_any_profile.py

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

docs: .venv/.installed
	$(BIN)/python scripts/write_tables.py

bench: .venv/.installed-dev
	$(BIN)/python -m bench $(ARGS)

bench-users: .venv/.installed-dev
	$(BIN)/python -m bench.users

bench-streams: .venv/.installed-dev
	$(BIN)/python -m bench.streams

bench-search: .venv/.installed-dev
	$(BIN)/python -m bench.search

bench-writes: .venv/.installed-dev
	$(BIN)/python -m bench.writes

install: .venv/.installed

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@ .venv/.installed
