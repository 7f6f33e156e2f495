# Each target sets up what it needs in .venv. PYTHON must be 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := scripts/install-packages $(BIN)/python
PARALLEL ?= --numprocesses auto --dist worksteal

# Modules are compiled when first used. Without the cache, every process would do it again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: fuzz demo test test-all test-install test-oldest test-newest test-hindsight lint docs bench bench-writes install

demo: $(VENV)/.installed
	@exec $(BIN)/memwarden demo $(ARGS)

test: $(VENV)/.installed-dev
	$(BIN)/pytest -q $(PARALLEL) $(ARGS)

# Also the slow tests, and those that need nginx, oauth2-proxy, PostgreSQL, Node or LangGraph.
test-all: $(VENV)/.installed-dev
	PYTHON=$(BIN)/python scripts/install-programs
	$(BIN)/pytest -q $(PARALLEL) -m 'not (install or hindsight)' $(ARGS)

# Installs a wheel, and the last commit by its git URL, into empty environments, and uses them.
test-install: $(VENV)/.installed-dev
	$(BIN)/pytest -q -m install tests/test_installed.py $(ARGS)

# The two ends of what pyproject.toml allows. Only uv can choose the lowest versions.
test-oldest:
	$(MAKE) .venv-oldest/bin/pip VENV=.venv-oldest PYTHON=python3.11
	.venv-oldest/bin/python -m pip install --quiet --disable-pip-version-check uv
	$(MAKE) test VENV=.venv-oldest INSTALL='.venv-oldest/bin/python -m uv pip install --quiet --upgrade --resolution lowest-direct'

test-newest:
	$(MAKE) test VENV=.venv-newest PYTHON=python3.15

# Against a real Hindsight, which it installs into .hindsight. It takes micromamba.
test-hindsight: $(VENV)/.installed-dev
	PYTHON=$(BIN)/python scripts/install-hindsight
	PATH="$(CURDIR)/.hindsight/postgres/bin:$$PATH" $(BIN)/pytest -q -m hindsight tests/directory/hindsight tests/cli/verify tests/docs $(ARGS)

# The parsers, under a fuzzer. Only some: ARGS='json paths'.
SECONDS ?= 600
fuzz: $(VENV)/.installed-dev
	$(INSTALL) 'atheris>=3'
	$(BIN)/python -m tests.fuzz --seconds $(SECONDS) $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

docs: $(VENV)/.installed
	$(BIN)/python scripts/write_tables.py

# In an environment of its own, since the tests' packages would change what FastAPI's proxy costs.
bench:
	@$(MAKE) --no-print-directory .venv-bench/.installed-bench VENV=.venv-bench
	-@scripts/install-programs proxies
	@exec .venv-bench/bin/python -m bench $(ARGS)

bench-writes: $(VENV)/.installed-dev
	$(BIN)/python -m bench.writes

install: $(VENV)/.installed
	$(BIN)/memwarden --version

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed. Name one: make PYTHON=python3.13")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/pip
	$(INSTALL) --editable '.[dev]'
	@touch $@ $(VENV)/.installed

# Only the tuned FastAPI proxy is given sniffio.
$(VENV)/.installed-bench: pyproject.toml | $(BIN)/pip
	$(INSTALL) --editable '.[bench]'
	$(INSTALL) --upgrade --target $(VENV)/tuned sniffio
	@touch $@
