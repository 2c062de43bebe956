PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: book train test quick lint lab clean

book: $(READY)
	$(BIN)/jupyter-book build . --warningiserror --nitpick --keep-going --all

train: $(READY)
	$(BIN)/vitbook train $(ARGS)

test: $(READY)
	$(BIN)/python -m book.tools.sync --check
	$(BIN)/pytest
	VITBOOK_SCALE=quick $(BIN)/pytest --nbval-lax --nbval-current-env --nbval-cell-timeout 300 notebooks
	$(MAKE) book

quick: $(READY)
	$(BIN)/python -m book.tools.sync --check
	$(BIN)/pytest -m "not slow"

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

lab: $(READY)
	$(BIN)/jupyter lab notebooks

clean:
	rm -rf _build

$(READY): requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -r requirements.txt
	touch $@
