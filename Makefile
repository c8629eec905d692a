PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
# uv unpacks PyTorch's gigabytes several times faster than pip.
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint constraints.txt

.PHONY: run test lint kills benchmarks install tables field-model

run: install
	$(BIN)/crackecho run

test: install
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# `make test` kills part of the pipeline twice; this kills all of it 20 times.
kills: install
	CRACKECHO_KILLS=20 $(BIN)/pytest tests/pipeline/test_installed.py

# The first three have the machine to themselves. The rest take one core each, and report CPU time.
ONE_CORE := $(addprefix benchmark-,minirocket accuracy scaling stepper generation paper strip dispersion cylinders)
$(ONE_CORE): export OMP_NUM_THREADS = 1
$(ONE_CORE): export LOKY_MAX_CPU_COUNT = 1

benchmarks: .venv/peers
	$(MAKE) --jobs 1 benchmark-commands benchmark-stages benchmark-predict
	$(MAKE) --jobs 2 $(ONE_CORE)

benchmark-%: .venv/peers
	@mkdir -p reports/benchmarks
	$(BIN)/python benchmarks/$*.py $(OPTIONS) >reports/benchmarks/$*.txt
	@cat reports/benchmarks/$*.txt

# aeon's and displam's own requirements would change the versions that we time.
.venv/peers: .venv/installed
	$(INSTALL) --editable '.[peers]'
	$(INSTALL) --no-deps aeon displam
	touch $@

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt .python-version
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt uv
	$(INSTALL) --editable '.[dev]'
	$(BIN)/python -m compileall -q src
	touch $@

# These two rebuild what ships in src/crackecho/data.
tables: install
	$(BIN)/python -m crackecho.waves.tables.building
	$(BIN)/python -m crackecho.waves.damage.building
	$(BIN)/python -m crackecho.waves.damage.cylinder.building

field-model: install
	$(BIN)/crackecho run --profile full train-field
	cp $(addprefix models/full/field/,model.json weights.safetensors network.onnx calibration.json) src/crackecho/data/field/
	$(BIN)/crackecho run --profile full calibrate
	cp $(addprefix reports/full/calibration/,interval_scales.json rig_interval_scales.json) src/crackecho/data/
