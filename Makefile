# Each target makes its own virtual environment. PYTHON chooses the interpreter, 3.11 or later.
PYTHON ?= python3
VENVS ?= .venv
# A pip constraints file for the environments, and the pytest arguments that choose the tests.
PINS ?=
TESTS ?=

.PHONY: demo test test-slow lint wheel benchmark gpu-report experiments

demo: $(VENVS)/demo/installed
	$(VENVS)/demo/bin/jaxbandit surface --out out/demo

test: $(VENVS)/test/installed
	$(VENVS)/test/bin/python -m pytest -n auto --maxprocesses 4 --dist worksteal $(TESTS)

test-slow: $(VENVS)/test/installed
	$(VENVS)/test/bin/python -m pytest -m slow

lint: $(VENVS)/lint/installed
	$(VENVS)/lint/bin/ruff check .
	$(VENVS)/lint/bin/ruff format --check .
	$(VENVS)/lint/bin/mypy

wheel: $(VENVS)/lint/installed
	rm -rf dist
	$(VENVS)/lint/bin/python -m build

benchmark: $(VENVS)/benchmark/installed
	$(VENVS)/benchmark/bin/python benchmarks/run.py $(SECTIONS)

gpu-report: $(VENVS)/gpu-report/installed
	$(VENVS)/gpu-report/bin/python benchmarks/gpu_report.py $(REPORT)

experiments: $(VENVS)/demo/installed
	$(VENVS)/demo/bin/python experiments/run_all.py

$(VENVS)/%/installed: pyproject.toml $(PINS)
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet $(PINS:%=--constraint %) \
		--editable ".$(if $(filter demo,$*),,[$*])"
	touch $@
