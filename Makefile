# `make run` and `make test` need only Python 3.11 to 3.13, git and make.
PYTHON ?= $(firstword $(foreach name,python3 python3.13 python3.12 python3.11 python,$(shell \
	$(name) -c 'import sys; (3, 11) <= sys.version_info[:2] <= (3, 13) and print(sys.executable)' 2>/dev/null)))
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

.PHONY: install run test lint pin

install: .venv/installed

.venv/installed: pyproject.toml requirements.txt
	@test -n "$(PYTHON)" || { echo "Python 3.11, 3.12 or 3.13 was not found. Install one, or set PYTHON."; exit 2; }
	test -x .venv/bin/uv || { "$(PYTHON)" -m venv .venv && .venv/bin/python -m pip install --quiet uv; }
	.venv/bin/uv pip install --quiet --python .venv/bin/python --compile-bytecode --requirements requirements.txt --editable .
	touch $@

run: install
	"$(BIN)/dvc" repro
	@echo; "$(BIN)/mobility" results

test: install
	"$(BIN)/pytest" --numprocesses 2 --dist loadfile

lint: install
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports" --no-cache

pin: install
	"$(BIN)/uv" pip compile --quiet --universal --python-version 3.11 --extra dask --extra test --no-header --no-annotate \
		pyproject.toml --output-file requirements.txt
