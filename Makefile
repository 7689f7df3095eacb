# Each target sets up what it needs in a local virtual environment.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test lint reference lab notebooks bench playground site platforms

demo: $(VENV)/with-sklearn
	$(BIN)/python examples/demo.py

test: $(VENV)/with-test
	$(BIN)/python -m pytest -q -n auto

lint: $(VENV)/with-test $(VENV)/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

reference: $(VENV)/with-sklearn
	$(BIN)/python docs/reference.py

lab: $(VENV)/with-lab
	$(BIN)/jupyter lab notebooks

notebooks: $(VENV)/with-test
	$(BIN)/python notebooks/run.py

bench: $(VENV)/with-bench
	$(BIN)/python -m benchmarks.run

playground: | $(BIN)/python
	$(BIN)/python playground/build.py build/playground --serve

site: $(VENV)/with-site
	$(BIN)/python docs/site/build.py build/site

platforms:
	platforms/windows.sh
	platforms/arm.sh

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# with-NAME marks that the extra NAME of pyproject.toml is installed.
$(VENV)/with-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
