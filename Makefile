PYTHON ?= python3
# For the Triton server of the tests.
TRITON_PYTHON ?= $(firstword $(wildcard /usr/bin/python3.12 /usr/bin/python3.11))
# The labelled sets and stream.jsonl.gz, for `make model` and the benchmarks (docs/training.md).
TIDEGATE_DATA ?= ../shared/data
export TIDEGATE_DATA
# PyTorch's index of CPU builds saves some gigabytes on Linux (docs/deploy.md).
TORCH_INDEX ?=
# For `make chaos`.
FAULTS ?= 300
SEED ?= 0

BIN := .venv/bin
INSTALL := install --quiet --constraint constraints.txt
PIP := -m pip $(INSTALL)
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

# $(call need,PROGRAM,DEBIAN PACKAGES,HOMEBREW FORMULA)
define need
	@command -v $(1) >/dev/null || { \
	  echo "Installing $(1)"; \
	  if command -v apt-get >/dev/null; then \
	    $(SUDO) apt-get update -qq && \
	    $(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $(2) >/dev/null; \
	  else $(if $(3),brew install $(3),echo "Skipped: no apt-get"); fi; }
endef

.PHONY: demo install test lint kafka chaos soak bench bench-scale quality model redis java tools

demo: .venv/.base redis
	@$(BIN)/tidegate demo $(FILE)

install: .venv/.dev .venv-triton/.ready .venv/kafka/.ready java redis tools

test: install
	$(BIN)/pytest --numprocesses 3 --dist worksteal

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

kafka: .venv/.base .venv/kafka/.ready java
	@exec $(BIN)/python -m tests.servers.kafka_broker

chaos: install
	TIDEGATE_TEST_FAULTS=$(FAULTS) TIDEGATE_TEST_SEED=$(SEED) $(BIN)/pytest -m chaos tests/chaos
	$(BIN)/pytest -m chaos --ignore tests/chaos --numprocesses 3 --dist worksteal --timeout 1800

soak: install
	$(BIN)/python -m benchmarks.soak

bench: install
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.cost
	$(BIN)/python -m benchmarks.rules
	$(BIN)/python -m benchmarks.service
	$(BIN)/python -m benchmarks.flood

bench-scale: install
	$(BIN)/python -m benchmarks.backfill
	$(BIN)/python -m benchmarks.queue

quality: .venv/.dev
	$(BIN)/python -m benchmarks.quality
	$(BIN)/python -m benchmarks.raids
	$(BIN)/python -m benchmarks.retrain

# Some hours on a CPU. Run it again to resume.
model: .venv/.dev runs/multi/small/1
	$(BIN)/tidegate train training/recipes/multi.toml --data $(TIDEGATE_DATA) --work runs/multi

runs/multi/small/1: | runs/multi/teacher/1
	$(BIN)/tidegate train training/recipes/multi-small.toml --data $(TIDEGATE_DATA) \
	  --work runs/multi --out $(@D)

runs/multi/teacher/1: | .venv/.dev
	$(BIN)/tidegate train training/recipes/multi-teacher.toml --data $(TIDEGATE_DATA) \
	  --work runs/multi --out $(@D)

redis:
	$(call need,redis-server,redis-server,redis)

java:
	$(call need,java,default-jre-headless,openjdk)

# Apache Kafka's own jars.
.venv/kafka/.ready: tests/servers/kafka.pom.xml | java
	$(call need,mvn,maven,maven)
	rm -rf $(@D)
	mvn --batch-mode --quiet --file $< -DincludeScope=runtime -DoutputDirectory=$(CURDIR)/$(@D) \
	  org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies
	@touch $@

# What the tests of the desk and of deploy/ drive.
tools: $(BIN)/promtool $(BIN)/docker-compose
	$(call need,chromium,chromium fonts-noto-core)

# Unpacked, not installed: Debian's package would start a Prometheus server on this machine.
$(BIN)/promtool: | .venv/.base
	@if command -v apt-get >/dev/null; then \
	  $(SUDO) apt-get update -qq && cd "$$(mktemp -d)" && chmod 777 . && \
	  { apt-get download -qq promtool 2>/dev/null || apt-get download -qq prometheus; } && \
	  dpkg-deb --extract *.deb . && cp usr/bin/promtool $(CURDIR)/$@ && rm -r "$$PWD"; fi

# Where Docker's own plugin is missing and conda-forge is at hand. Otherwise its test is skipped.
$(BIN)/docker-compose: | .venv/.base
	@if ! docker compose version >/dev/null 2>&1 && command -v micromamba >/dev/null; then \
	  micromamba create --quiet --yes --prefix $(CURDIR)/.venv/compose --channel conda-forge docker-compose && \
	  ln -s ../compose/bin/docker-compose $@; fi

.venv/.empty: .python-version
	$(PYTHON) -m venv --clear .venv
	@touch $@

# pycld2 has no wheel for this Python, so pip compiles it.
.venv/.base: .venv/.empty pyproject.toml constraints.txt
	$(call need,c++,g++,gcc)
	$(if $(TORCH_INDEX),$(BIN)/python $(PIP) --index-url $(TORCH_INDEX) torch)
	$(BIN)/python $(PIP) --editable .
	@touch $@

.venv/.dev: .venv/.base
	$(BIN)/python $(PIP) --editable '.[train,dev]'
	@touch $@

# NVIDIA's wheel holds a real Triton server, for Linux. Its Python backend needs numpy 1 and a Python
# no newer than 3.12, so it gets an environment of its own, which borrows torch's CUDA libraries.
# Without such a Python, the tests that need Triton are skipped.
.venv-triton/.ready: .venv/.base
	rm -rf $(@D) && mkdir $(@D)
ifneq ($(and $(filter Linux,$(shell uname)),$(TRITON_PYTHON)),)
	$(call need,$(TRITON_PYTHON)-config,$(notdir $(TRITON_PYTHON))-dev)
	$(TRITON_PYTHON) -m venv --without-pip $(@D)
	$(BIN)/python -m pip --python $(@D) $(INSTALL) --no-deps nvidia-pytriton==0.7.0 'numpy<2' typing-extensions
	$(BIN)/python -m pip --python $(@D) $(INSTALL) --no-deps $(if $(TORCH_INDEX),--index-url $(TORCH_INDEX)) torch
	ln -s $(CURDIR)/.venv/lib/python3*/site-packages/nvidia $(@D)/lib/python3*/site-packages/
endif
	@touch $@
