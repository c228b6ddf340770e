PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test test-flight lint

demo: $(VENV)/.has-flight
	$(BIN)/inspect fly --route sim/line42.plan --sim

test: $(VENV)/.has-dev $(VENV)/.has-train
	$(BIN)/pytest

# Without torch, as on the aircraft. Training's tests skip.
test-flight: $(VENV)/.has-dev
	$(BIN)/pytest $(TESTS)

lint: $(VENV)/.has-dev $(VENV)/.has-train
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/.has-flight: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	@touch $@

$(VENV)/.has-dev $(VENV)/.has-train: $(VENV)/.has-%: $(VENV)/.has-flight
	$(BIN)/pip install --quiet --editable ".[$*]"
	@touch $@
