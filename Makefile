PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --constraint constraints.txt $(PIP_OPTIONS)
CPU_TORCH_INDEX ?= https://download.pytorch.org/whl/cpu

.PHONY: run test lint test-quick test-system test-slow install

run: .venv/runnable  ## Install what running needs, and open the explorer on the sample.
	$(BIN)/topotext tui sample

test: install  ## Set everything up, then lint, type-check and test.
	$(MAKE) --jobs 2 lint test-quick

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Many tests wait for a screen or a process, so three at a time keep two cores busy.
test-quick: install
	$(BIN)/pytest -q -n 3 --dist worksteal -m "not slow and not system"

test-system: install  ## The tests that start a cluster, kill workers, or build a package or an environment.
	$(BIN)/pytest -q -n 3 --dist worksteal -m "system and not slow"

test-slow: install  ## The tests that download the encoder or train on the public data.
	$(BIN)/pytest -q -m slow

install: .venv/installed

# On Linux, torch's usual build brings several GB of CUDA, which is of no use without NVIDIA's driver.
.venv/runnable: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	if [ "$$(uname)" = Linux ] && ! nvidia-smi >/dev/null 2>&1; then \
		$(PIP) --no-deps --retries 1 --timeout 20 --index-url $(CPU_TORCH_INDEX) torch \
		|| echo "Could not fetch torch's CPU build, so its usual build is installed."; \
	fi
	$(PIP) --editable .
	touch $@

.venv/installed: .venv/runnable
	$(PIP) --editable ".[dev]"
	touch $@
