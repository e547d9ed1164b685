# Needs only Python 3.11 or newer. ARGS goes to the command: make run ARGS="--port 9000"
PYTHON ?= $(shell for python in python3 python3.13 python3.12 python3.11; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$python && break; done)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
COMPILE := $(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 \
	--custom-compile-command "make lock"

.PHONY: run demo test lint lock

run: .venv/.runtime
	@exec $(BIN)/pinledger serve $(ARGS)

demo: .venv/.runtime
	@exec $(BIN)/pinledger demo $(ARGS)

test: .venv/.dev
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 8 --dist worksteal $(ARGS)

DJANGO := $(BIN)/python -m django
lint: export DJANGO_SETTINGS_MODULE := tests.settings
lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(DJANGO) check --fail-level WARNING
	$(DJANGO) makemigrations --check --dry-run
	$(BIN)/python .ci/check_openapi.py

# Keeps the pins that still fit pyproject.toml. For the newest of everything: make lock ARGS=--upgrade
lock: | $(BIN)/uv
	$(COMPILE) --output-file requirements.txt $(ARGS)
	$(COMPILE) --extra dev --constraints requirements.txt --output-file requirements-dev.txt $(ARGS)

$(BIN)/pip:
	$(or $(PYTHON),$(error Pinledger needs Python 3.11 or newer. Name one with: make PYTHON=/path/to/python)) -m venv .venv

$(BIN)/uv: | $(BIN)/pip
	$(INSTALL) uv

.venv/.runtime: requirements.txt pyproject.toml | $(BIN)/pip
	@echo "Installing Pinledger into .venv"
	$(INSTALL) --requirement requirements.txt
	$(INSTALL) --no-deps --editable .
	@touch $@

.venv/.dev: requirements-dev.txt .venv/.runtime
	$(INSTALL) --requirement requirements-dev.txt
	@touch $@
