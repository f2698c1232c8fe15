PYTHON ?= python3
BIN := .venv/bin
VALIDATOR := gltf-validator@2.0.0-dev.3.10

.PHONY: demo test test-fast lint install validator

demo: install
	$(BIN)/ethosplat demo $(if $(EVERYTHING),--everything)

test: install
	$(BIN)/pytest --numprocesses 2

test-fast: install
	$(BIN)/pytest --numprocesses 2 -m "not slow"

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

# Khronos's glTF validator, for tests and benchmarks. It needs Node.js and npm.
validator:
	npm install --prefix .venv/validator --no-save --no-package-lock --no-audit --no-fund \
		--ignore-scripts $(VALIDATOR)
