# Every target makes .venv from the pinned versions, and needs only Python 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: install install-train serve test lint benchmark pins

install: .venv/serve.done

install-train: .venv/train.done

serve: .venv/serve.done
	$(BIN)/tenfold serve $(ARGS)

test: .venv/dev.done
	$(BIN)/pytest $(ARGS)

lint: .venv/dev.done .venv/train.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: .venv/dev.done
	$(BIN)/python -m benchmarks $(ARGS)

# Needs uv.
COMPILE := uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate
pins:
	$(COMPILE) pyproject.toml -o requirements/serve.txt
	$(COMPILE) --group dev -c requirements/serve.txt -o requirements/dev.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Needs Python 3.11+: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv .venv

.venv/serve.done: requirements/serve.txt pyproject.toml | $(BIN)/python
	$(PIP) -r $< --editable .
	touch $@

.venv/dev.done .venv/train.done: .venv/%.done: requirements/%.txt .venv/serve.done
	$(PIP) -r $< -c requirements/serve.txt
	touch $@
