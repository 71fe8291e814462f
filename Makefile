ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN := .venv/Scripts
else
PYTHON ?= python3
BIN := .venv/bin
endif
READY := .venv/.installed
# With GNU make's -j, each study would use every core.
.NOTPARALLEL:
.PHONY: demo test lint docs pictures bench compare reports

demo: $(READY)
	$(BIN)/survite-bench run quick --out runs/quick

test: $(READY)
	$(BIN)/pytest -q --numprocesses auto --maxprocesses 4

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: $(READY)
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs . build/site
	@echo "Open build/site/index.html"

pictures: $(READY)
	$(BIN)/python docs/draw_pictures.py

bench: $(READY)
	$(BIN)/python -m benchmarks.run_asv

compare: $(READY)
	$(BIN)/python -m benchmarks.compare

reports: $(READY)
	$(BIN)/python reports/publish.py

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
