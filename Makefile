PYTHON ?= python3
DATA ?= ../shared/data
BIN := .venv/bin
IN_PARALLEL := --numprocesses auto --maxprocesses 4 --dist loadfile
export PATH := $(PATH):$(CURDIR)/.tools/bin:/usr/sbin

.PHONY: run test test-all lint format quality bench bench-catalogue bench-fleet bench-memory bench-limits fuzz faults redis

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

bench: .venv/installed-bench redis
	$(BIN)/python -m load_tests.speed
	$(BIN)/python -m load_tests.against_river

bench-catalogue: .venv/installed-bench
	$(BIN)/python -m load_tests.catalogue

bench-fleet: .venv/installed-bench redis
	$(BIN)/python -m load_tests.remote_write

bench-memory: .venv/installed-dev redis
	$(BIN)/python -m load_tests.memory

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
