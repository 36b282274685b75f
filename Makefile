PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin

.PHONY: demo test test-lowest lint benchmark

demo: .venv/installed
	cd project && "$(BIN)/python" -m spacy project run all
	"$(BIN)/python" project/scripts/show.py

test: .venv/installed-dev
	OMP_NUM_THREADS=1 "$(BIN)/python" -m pytest -q -n 2 --dist worksteal

lint: .venv/installed-dev
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/lint-imports" --no-logo
	"$(BIN)/mypy" spacy_partial_ner project/scripts benchmarks

# The declared floors, each at its lowest. torch is left to constraints.txt, for its CPU build.
test-lowest:
	$(PYTHON) -m venv --clear .venv-lowest
	sed -n '/^install_requires/,/^$$/s/^ *\(.*\)>=\([0-9.]*\).*/\1==\2/p' setup.cfg | grep -v '^torch' > .venv-lowest/pins.txt
	.venv-lowest/bin/pip install -q -c constraints.txt -c .venv-lowest/pins.txt -e ".[dev,floret,parquet,transformers,ray]"
	.venv-lowest/bin/python -m pytest -q -n 2

benchmark: .venv/installed-dev
	"$(BIN)/python" benchmarks/run.py

.venv/installed: setup.cfg constraints.txt
	test -x "$(BIN)/pip" || $(PYTHON) -m venv .venv
	"$(BIN)/pip" install -q -c constraints.txt -e .
	touch $@

.venv/installed-dev: .venv/installed
	"$(BIN)/pip" install -q -c constraints.txt -e ".[dev,floret,parquet,transformers,ray]"
	touch $@
