PYTHON ?= python3
PIP = .venv/bin/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint

demo: .venv/.local
	.venv/bin/foreplan demo

test: .venv/.dev
	.venv/bin/python -m pytest

lint: .venv/.dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	DENO_NO_UPDATE_CHECK=1 .venv/bin/deno lint --quiet
	DENO_NO_UPDATE_CHECK=1 .venv/bin/deno fmt --check --quiet

.venv/bin/python:
	$(PYTHON) -m venv .venv

.venv/.local .venv/.dev: .venv/.%: pyproject.toml constraints.txt | .venv/bin/python
	$(PIP) --editable ".[$*]"
	.venv/bin/python -m compileall -q src
	touch $@
