PYTHON ?= python3
BIN := .venv/bin
RUNNABLE := .venv/runnable
INSTALLED := .venv/installed
PIP_INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt
HAYSTACK := .venv/haystack/installed
# The tests of the packages that hold or drive kernels.
KERNEL_TESTS := $(wildcard $(addprefix tests/,native analysis segment mapping query hits aggs search))
SERVICE_TESTS := tests/cluster tests/faults tests/repair tests/mysql tests/ui

.PHONY: run test test-services test-rest lint format install

# Options go in ARGS: make run ARGS="--port 9201"
run: $(RUNNABLE)
	exec $(BIN)/tamis serve $(ARGS)

# The tests with etcd, MariaDB or a browser spend much of their time waiting, so they run beside the others.
test: $(INSTALLED) $(HAYSTACK)
	$(BIN)/tamis warm
	$(MAKE) --no-print-directory --jobs=2 --keep-going test-services test-rest

test-services:
	$(BIN)/pytest -q -rs $(SERVICE_TESTS)

# Kernels check no bounds in production, so their tests run a second time with the checks on.
test-rest:
	$(BIN)/pytest -q -rs $(addprefix --ignore=,$(SERVICE_TESTS))
	TAMIS_BOUNDS_CHECK=1 $(BIN)/tamis warm
	TAMIS_BOUNDS_CHECK=1 $(BIN)/pytest -q $(KERNEL_TESTS)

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
