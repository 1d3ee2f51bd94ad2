# Each target installs what it needs into .venv. To choose the interpreter: make demo PYTHON=python3.12
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/python -m pytest --dist loadfile --no-loadscope-reorder
IMPORTS := from statecast_models.device.backends import open_framework; open_framework(); import keras, numba, pandas

# Without a cache every process would compile TensorFlow's sources again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow test-all lint docs fuzz chaos flood soak pretrain
.PHONY: bench bench-scale bench-ordering bench-serve bench-backlog bench-foundation accuracy anomalies

demo: $(VENV)/.installed-demo
	@$(BIN)/statecast demo $(ARGS)

test: $(VENV)/.installed-dev
	$(PYTEST) --numprocesses 2 -m "not slow" $(ARGS)

# More processes than cores, since these spend half of their time waiting for Kafka.
test-slow: $(VENV)/.installed-dev
	$(PYTEST) --numprocesses 4 -m slow $(ARGS)

test-all: $(VENV)/.installed-dev
	$(PYTEST) --numprocesses 4 $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

docs: $(VENV)/.installed-dev
	$(BIN)/python -m tests.worker.config.config_reference
	$(BIN)/python -m tests.deploy.values_schema

# Atheris is in no extra, because it has wheels for few platforms.
fuzz: $(VENV)/.installed-dev
	$(BIN)/python -m pip install --quiet --disable-pip-version-check atheris
	$(BIN)/python -m tests.worker.formats.fuzz $(ARGS)

chaos: $(VENV)/.installed-dev
	$(BIN)/python -m tests.chaos $(ARGS)

flood: $(VENV)/.installed-dev
	$(BIN)/python -m tests.flood $(ARGS)

soak: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks.soak $(ARGS)

bench: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks.forecaster
	$(BIN)/python -m benchmarks.start
	$(BIN)/python -m benchmarks.formats
	$(BIN)/python -m benchmarks.peers --chart build/peers.png $(ARGS)

bench-scale: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks.scale $(ARGS)

bench-ordering: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks.ordering $(ARGS)

bench-serve: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks.serve $(ARGS)

bench-foundation: $(VENV)/.installed-dev
	$(if $(DATA),,$(error name the data: make bench-foundation DATA=path))
	$(BIN)/python -m benchmarks.foundation $(DATA) --chart build/foundation.png $(ARGS)

bench-backlog: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks.backlog $(ARGS)

accuracy: $(VENV)/.installed-dev
	$(if $(DATA),,$(error name the data: make accuracy DATA=path))
	$(BIN)/python -m benchmarks.accuracy $(DATA) $(ARGS)

anomalies: $(VENV)/.installed-dev
	$(if $(DATA),,$(error name the data: make anomalies DATA=path))
	$(BIN)/python -m benchmarks.anomalies $(DATA)

pretrain: $(VENV)/.installed-pretrain
	$(if $(DATA),,$(error name the corpus: make pretrain DATA=path))
	@mkdir -p build
	$(BIN)/python -m statecast_models.pretraining $(DATA) --out build/pretrained.npz $(ARGS)

# The target is pip, because a venv that failed for want of Debian's python3-venv still has a python.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; (3, 11) <= sys.version_info < (3, 15) or sys.exit("Statecast needs Python 3.11 to 3.14: name one, as in PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

# One stamp for each extra. The import compiles the few modules in use, where pip would take minutes over all.
$(VENV)/.installed-%: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing into $(VENV). The first time takes a few minutes."
	HATCH_BUILD_NO_HOOKS=1 $(BIN)/python -m pip install --quiet --no-compile --disable-pip-version-check -c constraints.txt -e ".[$*]"
	@$(BIN)/statecast precompile
	@KERAS_BACKEND=tensorflow $(BIN)/python -c "$(IMPORTS)"
	@touch $@
