PYTHON ?= python3
BIN := .venv/bin
# Java for Spark, and Chromium for the report's test. The SLURM tests install SLURM themselves.
JAVA := openjdk-17-jre-headless
FUZZERS := tests/test_fuzz_*.py

.PHONY: demo test quick fuzz lint format reference setup system-packages

demo: setup
	$(BIN)/tallyflow run config/config.yaml

test: setup system-packages .venv/seaweedfs lint
	$(BIN)/pytest --numprocesses 3 --dist loadgroup --durations=15  # one process has the SLURM tests, which mostly wait
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest --numprocesses 2 $(FUZZERS)
	NUMBA_CPU_NAME=generic $(BIN)/pytest $(FUZZERS)

fuzz: setup
	NUMBA_BOUNDSCHECK=1 FUZZ_SECONDS=$(or $(FUZZ_SECONDS),600) $(BIN)/pytest --numprocesses 4 $(FUZZERS)

quick: setup
	$(BIN)/pytest --numprocesses 2 -m "not workflow and not slow"

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/snakefmt --check Snakefile rules
	$(BIN)/snakemake --lint

format: setup
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .
	$(BIN)/snakefmt Snakefile rules

reference: setup
	$(BIN)/python -m tallyflow.config.reference

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv || { echo "On Debian: sudo apt-get install python3-venv"; exit 1; }
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	$(BIN)/python -m compileall -q src
	touch $@

# A real S3 server, for the tests of objects and of fetch.
.venv/seaweedfs: | setup
	@if command -v micromamba >/dev/null; then \
		micromamba create --yes --quiet --prefix "$(CURDIR)/$@" --override-channels --channel conda-forge seaweedfs; \
	else echo "The S3 tests will be left out. To run them, install micromamba or SeaweedFS."; fi

system-packages: setup
	@missing=""; \
	$(BIN)/python -c 'from tallyflow.engines.spark.java import has_java; exit(not has_java())' || missing="$(JAVA)"; \
	command -v chromium >/dev/null || missing="$$missing chromium"; \
	command -v soffice >/dev/null || missing="$$missing libreoffice-calc-nogui"; \
	command -v mawk >/dev/null || missing="$$missing mawk"; \
	command -v logrotate >/dev/null || missing="$$missing logrotate"; \
	if [ -z "$$missing" ]; then :; \
	elif [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; then \
		apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $$missing; \
	else \
		echo "Some tests will be left out. To run them: sudo apt-get install $$missing"; \
		echo "Without root, environment.yaml brings Java from conda-forge."; \
	fi
