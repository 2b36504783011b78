PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin

.PHONY: demo test lint bench field fixtures clean

# The demo's input is broken on purpose, so exit status 1 is success.
demo: $(VENV)/.installed
	cd fixtures/openmp-grid-points && "$(BIN)/internalize" diagnose --log run.log app-flag grid.22.o; test $$? -eq 1

test: $(VENV)/.installed-test
	"$(BIN)/python" -m pytest -n auto $(PYTEST_FLAGS)

lint: $(VENV)/.installed-lint
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	! "$(BIN)/radon" cc --min D --show-complexity internalize | grep .  # D is a cyclomatic complexity above 20.

bench: $(VENV)/.installed
	"$(BIN)/python" -m bench

field: $(VENV)/.installed
	"$(BIN)/python" -m field $(FIELD_FLAGS)

fixtures:
	$(PYTHON) fixtures/build.py

clean:
	rm -rf $(VENV) build dist

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	"$(BIN)/pip" install --quiet --editable .
	touch $@

$(VENV)/.installed-%: $(VENV)/.installed
	"$(BIN)/pip" install --quiet --editable ".[$*]"
	touch $@
