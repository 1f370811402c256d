PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint verify bench docs real lowest

demo: $(VENV)/.installed
	$(BIN)/simulator run email-reversal --out outputs/demo --force
	$(BIN)/simulator report outputs/demo

test: $(VENV)/.installed-dev
	$(BIN)/python -m pytest -q -n auto -m "not proof"

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

verify: $(VENV)/.installed-dev
	$(BIN)/python -m verification $(VERIFY)
	$(if $(VERIFY),,$(BIN)/python -m pytest -q -n auto -m proof)

# Each `>=` in pyproject.toml becomes a `==`, in an environment of its own.
lowest: | $(BIN)/python
	$(PYTHON) -m venv --clear $(VENV)/lowest
	grep -oE '"[a-z][a-z-]*>=[0-9.]+' pyproject.toml | sed 's/"//; s/>=/==/' > $(VENV)/lowest/pins.txt
	$(VENV)/lowest/bin/pip install --quiet --constraint $(VENV)/lowest/pins.txt --editable ".[dev]"
	$(VENV)/lowest/bin/python -m pytest -q -n auto -m "not proof"

bench: $(VENV)/.installed-dev
	$(BIN)/python benchmarks/run_speed.py
	$(BIN)/python benchmarks/limits.py
	$(BIN)/python benchmarks/sweep_speed.py
	$(BIN)/python benchmarks/estimate_scale.py
	$(BIN)/python benchmarks/explorer_speed.py
	$(BIN)/python benchmarks/reader_speed.py
	$(BIN)/python benchmarks/text_memory.py
	$(BIN)/python benchmarks/generate_speed.py

# Two small real models on 127.0.0.1. llama.cpp comes from the PATH, or else from conda-forge.
real: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[llm]" gguf huggingface-hub
	command -v llama-server || test -x $(VENV)/llama/bin/llama-server || \
		micromamba create --yes --quiet --prefix $(abspath $(VENV))/llama -c conda-forge "llama.cpp=*=cpu*"
	PATH="$$PATH:$(abspath $(VENV))/llama/bin" $(BIN)/python examples/real-models/serve_and_run.py

docs: $(VENV)/.installed
	$(BIN)/python docs/generate.py

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(None if sys.version_info >= (3, 11) else "simulator needs Python 3.11 or later. Try: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[dev]"
	touch $@ $(VENV)/.installed
