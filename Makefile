PYTHON ?= python3
BIN := .venv/bin
# One or two cases of every family, at the counts where its trouble starts.
PROFILE := -b "Callback.track_.*pmap\(vmap\),host=square.*, [12]\)" \
	-b "SegmentSum.track_.*(size=2048|all_reduce).*, [12]\)" -b "SegmentSum.*bandwidth\(2\)" \
	-b "Collectives.track_latency.*all_gather.*'2 " -b "Atlas.track_.*'(cumsum|matmul)(_shard_map)?'" \
	-b "Scan.track_.*size=128,mode=jit.*, [12]\)" \
	-b "Multihost.track_.*mode=jit.*, 1, [12]\)" \
	-b "Diffrax.track_.*'robertson', 1, [13]\)" -b "HostLu.track_.*, [13]\)"

.PHONY: setup bench test lint

setup: .venv/.installed

.venv/.installed: pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -qq --constraint requirements-dev.txt --editable '.[dev]'
	touch $@

bench: setup
	@$(BIN)/asv run --attribute repeat=3 $(PROFILE)
	@$(BIN)/asv publish

test: setup
	$(BIN)/pytest $(if $(JAXSCALE_TEST_EVERYTHING),,-m "not long")

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
