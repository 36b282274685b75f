PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin

.PHONY: demo test lint benchmark

demo: .venv/installed
	cd project && "$(BIN)/python" -m spacy project run all
	"$(BIN)/python" project/scripts/show.py

test: .venv/installed-dev
	"$(BIN)/python" -m pytest -q

lint: .venv/installed-dev
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/lint-imports" --no-logo
	"$(BIN)/mypy" spacy_partial_ner project/scripts benchmarks

benchmark: .venv/installed-dev
	"$(BIN)/python" benchmarks/run.py

.venv/installed: setup.cfg constraints.txt
	test -x "$(BIN)/pip" || $(PYTHON) -m venv .venv
	"$(BIN)/pip" install -q -c constraints.txt -e .
	touch $@

.venv/installed-dev: .venv/installed
	"$(BIN)/pip" install -q -c constraints.txt -e ".[dev,floret,parquet,transformers,ray]"
	touch $@
