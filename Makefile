PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install -qq --no-compile --constraint requirements-dev.txt --editable
# pip would compile on one core. Some packages ship files that are not meant to compile.
COMPILE := $(BIN)/python -m compileall -qq -j 0 .venv/lib harness || true
PYTEST := $(BIN)/pytest $(if $(JAXSCALE_TEST_EVERYTHING),,-m "not long")
# One or two cases of every family, at the counts where its trouble starts.
PROFILE := -b "Callback.track_.*pmap\(vmap\),host=square,method=batched.*, [12]\)" \
	-b "SegmentSum.track_.*(size=2048|all_reduce).*, [12]\)" -b "SegmentSum.*bandwidth\(2\)" \
	-b "Collectives.track_latency.*all_gather.*'2 (devices|MPI)" -b "Atlas.track_.*'cumsum(_shard_map)?'" \
	-b "Scan.track_.*size=128,mode=jit,select=False.*, [12]\)" \
	-b "Multihost.track_.*mode=jit.*, 1, [12]\)" \
	-b "Diffrax.track_.*'robertson', 1, [13]\)" -b "HostLu.track_.*'solve', [13]\)"

.PHONY: setup bench test lint

setup: .venv/.tools-installed

.venv/.installed: pyproject.toml requirements-dev.txt
	@echo 'setting up .venv'
	@$(PYTHON) -m venv .venv
	@$(INSTALL) .
	@$(COMPILE)
	@touch $@

.venv/.tools-installed: .venv/.installed
	@$(INSTALL) '.[dev]'
	@$(COMPILE)
	@touch $@

bench: .venv/.installed
	@$(BIN)/asv run $(PROFILE)
	@$(BIN)/asv publish

# Most tests wait for real processes, so three files run at a time. Some tests judge real times, which their
# neighbours can disturb, so one that fails there gets the machine to itself and is judged by that run.
test: setup
	$(PYTEST) --cache-clear -n 3 --dist loadfile || { [ $$? = 1 ] && $(PYTEST) --last-failed; }

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
