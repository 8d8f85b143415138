PYTHON ?= python3
DATA ?= ../shared/data
BIN := .venv/bin
IN_PARALLEL := --numprocesses auto --maxprocesses 4 --dist loadfile
PARTS := $(or $(ONLY),targets single fairness remote_write forms growth \
	speed catalogue detectors kinds routes commands memory against_river)
export PATH := $(PATH):$(CURDIR)/.tools/bin:/usr/sbin

.PHONY: run test test-all lint format quality bench fuzz faults redis

run: .venv/installed  ## Serve on 127.0.0.1:8000 with the embedded store
	$(BIN)/aloof serve

test: .venv/installed-dev redis
	$(BIN)/aloof compile
	$(BIN)/pytest $(IN_PARALLEL)

test-all: .venv/installed-dev redis  ## Also the tests, with a real Prometheus, Alertmanager and Chromium
	@sh tests/support/install_stack.sh
	@sh tests/support/install_tools.sh
	$(BIN)/aloof compile
	$(BIN)/pytest $(IN_PARALLEL) -m ""

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict service
	$(BIN)/lint-imports

format: .venv/installed-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

quality: .venv/installed  ## DATA is a folder with nab/, skab/ and tabular/
	$(BIN)/python -m load_tests.quality "$(DATA)" $(addprefix --only ,$(ONLY))

bench: .venv/installed-bench redis $(if $(filter targets,$(PARTS)),.tools/dsalmon/installed)  ## ONLY names parts
	@failed=; for part in $(PARTS); do \
		printf '\n## %s\n\n' $$part; DATA="$(DATA)" $(BIN)/python -m load_tests.$$part || failed="$$failed $$part"; \
	done; test -z "$$failed" || { echo "Failed:$$failed" >&2; exit 1; }

faults: .venv/installed-dev redis  ## 100 faults take about five minutes. SEED chooses others
	$(BIN)/python -m load_tests.faults $(addprefix --seed ,$(SEED))

.PHONY: load image-check
load: .venv/installed-dev redis  ## SCENARIO is steady, spike, entities or soak
	@sh tests/support/install_tools.sh
	$(BIN)/python -m load_tests.k6 $(or $(SCENARIO),steady)

image-check: .venv/installed-dev  ## Build the image with buildah, on BASE if given, and try it
	buildah build --format docker --ulimit nofile=4096:4096 --ulimit nproc=4096:4096 $(addprefix --build-arg BASE=,$(BASE)) --tag aloof .
	$(BIN)/python -m tests.deploy.check_image aloof

redis:
	@sh tests/support/install_redis.sh

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "aloof needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed

.venv/installed-bench: .venv/installed-dev
	$(BIN)/pip install --quiet --editable '.[bench]'
	touch $@

# dSalmon needs NumPy 1 and a C++ compiler, so it has an environment of its own.
.tools/dsalmon/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet 'numpy<2' py-cpuinfo setuptools wheel
	$(@D)/bin/pip install --quiet --no-build-isolation dSalmon
	touch $@
