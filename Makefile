PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench bench-interfaces bench-overheads bench-quality bench-results bench-scale bench-twins coverage reference

demo: .venv/has-liftkit
	$(BIN)/liftkit demo

test: .venv/has-test
	$(BIN)/python -m pytest $(PYTEST_ARGS)

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/has-bench
	$(BIN)/python -m benchmarks.run $(WORKLOADS)

bench-interfaces: .venv/has-bench
	$(BIN)/python -m benchmarks.interfaces $(WORKLOADS)

bench-quality: .venv/has-bench
	$(BIN)/python -m benchmarks.quality $(WORKLOADS)

bench-overheads: .venv/has-bench
	$(BIN)/python -m benchmarks.overheads

bench-results: .venv/has-bench
	$(BIN)/python -m benchmarks.interfaces.results

bench-scale: .venv/has-liftkit
	$(BIN)/python -m benchmarks.scale $(WORKLOADS)

bench-twins: .venv/has-liftkit
	$(BIN)/python -m benchmarks.twins

reference: .venv/has-liftkit
	$(BIN)/python docs/make_reference.py

coverage: .venv/has-test
	$(BIN)/python -m benchmarks.coverage $(WORKLOADS)

.venv/has-liftkit: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/has-%: .venv/has-liftkit
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
