PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo test lint plugin

demo: .venv/installed
	$(BIN)/python examples/demo.py demo

test: .venv/installed-dev
	$(BIN)/pytest

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

plugin:
	mkdir -p dist
	$(PYTHON) -m zipfile -c dist/geodet_qgis.zip qgis_plugin/geodet_qgis

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --editable '.[dev]'
	touch $@
