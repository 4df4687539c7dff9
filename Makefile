PYTHON ?= python3
BIN := .venv/bin
# Put before whatever starts Ray, MLflow or a browser, such as a command that cuts off the network.
SANDBOX ?=

.PHONY: setup demo test test-fast test-slow test-faults test-cluster test-frameworks test-hosts test-slurm test-oldest bench lint docs constraints

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: setup
	$(SANDBOX) $(BIN)/regsweep run examples/digits.yaml
	$(BIN)/regsweep report demo --output regsweep-runs/demo.html

# Compiling first spares each of the tests' many processes that work, where Python keeps no bytecode.
test: setup
	$(BIN)/python -m compileall -q sweeps regmodels
	$(SANDBOX) $(BIN)/pytest --numprocesses 2 --dist loadfile

test-fast: setup
	$(BIN)/pytest --numprocesses 2 --dist loadfile --fast

test-slow: setup
	$(SANDBOX) $(BIN)/pytest --numprocesses 2 -m slow

test-faults: setup
	$(SANDBOX) $(BIN)/pytest -m faults

test-cluster: setup
	$(SANDBOX) $(BIN)/pytest -m cluster

test-frameworks: setup
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[frameworks]'
	$(SANDBOX) $(BIN)/pytest -m frameworks

# The hosts have no route out, and install from this folder.
.venv/wheels/made: .venv/installed
	$(BIN)/pip wheel --quiet --wheel-dir $(@D) --constraint constraints.txt . pip setuptools uv
	rm $(@D)/regsweep-*.whl
	touch $@

# Needs root, and ip, sshd, ssh, rsync, SeaweedFS's weed, and Debian's PostgreSQL.
test-hosts: .venv/wheels/made
	$(SANDBOX) unshare --net $(BIN)/pytest -m hosts

# Needs root, ip, and Debian's slurmctld, slurmd, slurm-client and munge.
test-slurm: setup
	$(SANDBOX) unshare --net --uts --pid --fork --mount-proc sh -c '$(BIN)/pytest -m slurm $(TESTS); exit'

# The tests, with the oldest version of each library that pyproject.toml allows.
test-oldest: setup
	$(BIN)/uv pip compile --quiet --resolution lowest-direct pyproject.toml --python $(BIN)/python \
		--no-deps --output-file .venv/oldest.txt
	$(PYTHON) -m venv --clear .venv/oldest
	.venv/oldest/bin/pip install --quiet --constraint .venv/oldest.txt --editable '.[dev]'
	$(SANDBOX) .venv/oldest/bin/pytest --numprocesses 2 --dist loadfile $(TESTS)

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

# Pins what .venv holds now. A build tag such as +cpu, and CUDA's libraries, suit one machine only.
constraints:
	$(BIN)/pip freeze --exclude-editable | sed -E 's/\+.*//; /^(nvidia|cuda|triton)/d' > constraints.txt
