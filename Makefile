PYTHON ?= python3
BIN := .venv/bin
# Put before whatever starts Ray, MLflow or a browser, such as a command that cuts off the network.
SANDBOX ?=

.PHONY: setup demo test test-faults test-cluster bench lint docs constraints

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: setup
	$(SANDBOX) $(BIN)/regsweep run examples/digits.yaml
	$(BIN)/regsweep report demo --output regsweep-runs/demo.html

test: setup
	$(SANDBOX) $(BIN)/pytest --numprocesses 2 --dist loadfile

test-faults: setup
	$(SANDBOX) $(BIN)/pytest -m faults

test-cluster: setup
	$(SANDBOX) $(BIN)/pytest -m cluster

# About 40 minutes on two cores, most of it the baseline's. BENCH takes other files and options.
BENCH ?= benchmarks/grid.yaml benchmarks/tpe.yaml benchmarks/wide.yaml
bench: setup
	$(SANDBOX) $(BIN)/python benchmarks/sweep.py $(BENCH)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: setup
	$(BIN)/python -m sweeps.report.reference > docs/methods.md

# Pins what .venv holds now. A build tag such as +cpu would not install elsewhere.
constraints:
	$(BIN)/pip freeze --exclude-editable | sed 's/+.*//' > constraints.txt
