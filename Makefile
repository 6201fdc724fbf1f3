PYTHON ?= python3
BIN := .venv/bin
RUNNABLE := .venv/runnable
INSTALLED := .venv/installed
PIP_INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt
HAYSTACK := .venv/haystack/installed
PYTEST := $(BIN)/pytest -q -rs
CLUSTER_TESTS := tests/cluster tests/faults
KERNEL_TESTS := $(addprefix tests/,native analysis segment mapping query hits aggs search api/test_bulk_runs.py shard/test_versions.py)
SERVICE_TESTS := tests/repair tests/mysql tests/ui
COMMAND_TESTS := $(addprefix tests/,cli connectors docs benchmarks django_site)
TEST_PARTS := test-rest test-cluster test-kernels test-services test-commands

.PHONY: run test $(TEST_PARTS) lint format install

# Options go in ARGS: make run ARGS="--port 9201"
run: $(RUNNABLE)
	exec $(BIN)/tamis serve $(ARGS)

# Most tests spend half their time waiting for servers and disks, so three parts run at a time, the longest first.
test: $(INSTALLED) $(HAYSTACK)
	$(BIN)/tamis warm
	$(MAKE) --no-print-directory --jobs=3 --keep-going $(TEST_PARTS)

test-rest:
	$(PYTEST) $(addprefix --ignore=,$(CLUSTER_TESTS) $(KERNEL_TESTS) $(SERVICE_TESTS) $(COMMAND_TESTS))

test-cluster:
	$(PYTEST) $(CLUSTER_TESTS)

# Kernels check no bounds in production, so their tests run a second time with the checks on.
# They never wait, so they give way to the nodes that must keep their leases.
test-kernels:
	nice -n 5 $(PYTEST) $(KERNEL_TESTS)
	TAMIS_BOUNDS_CHECK=1 nice -n 5 $(BIN)/tamis warm
	TAMIS_BOUNDS_CHECK=1 nice -n 5 $(PYTEST) $(KERNEL_TESTS)

test-services:
	$(PYTEST) $(SERVICE_TESTS)

test-commands:
	$(PYTEST) $(COMMAND_TESTS)

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(INSTALLED)
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

install: $(INSTALLED)

$(RUNNABLE): pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(PIP_INSTALL) --editable .
	touch $@

$(INSTALLED): $(RUNNABLE)
	$(PIP_INSTALL) --editable '.[dev]'
	touch $@

# Haystack needs version 7 of Elasticsearch's client, so its test has an environment of its own.
$(HAYSTACK): tests/django_site/with_haystack/requirements.txt | $(INSTALLED)
	$(BIN)/python -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@
