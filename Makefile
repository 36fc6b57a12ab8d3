# `make run` and `make test` need only Python 3.11 to 3.13, git and make.
PYTHON ?= $(firstword $(foreach name,python3 python3.13 python3.12 python3.11 python,$(shell \
	$(name) -c 'import sys; (3, 11) <= sys.version_info[:2] <= (3, 13) and print(sys.executable)' 2>/dev/null)))
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
INSTALL := .venv/bin/uv pip install --quiet --python .venv/bin/python --compile-bytecode
PIN := .venv/bin/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate
# The two builds own the same files, so one must go before the other comes.
SWAP_TENSORFLOW := { .venv/bin/uv pip uninstall --quiet --python .venv/bin/python tensorflow-cpu tensorflow && \
	$(INSTALL) --no-deps --requirements requirements-gpu.txt; }

.PHONY: install gpu run test lint pin

install: .venv/installed

.venv/installed: pyproject.toml requirements.txt
	@test -n "$(PYTHON)" || { echo "Python 3.11, 3.12 or 3.13 was not found. Install one, or set PYTHON."; exit 2; }
	test -x .venv/bin/uv || { "$(PYTHON)" -m venv .venv && .venv/bin/python -m pip install --quiet uv; }
	$(INSTALL) --requirements requirements.txt --constraints requirements.txt --overrides requirements-cpu.in --editable .
	test ! -e .venv/gpu || $(SWAP_TENSORFLOW)
	touch $@

# Train on NVIDIA GPUs from now on (Linux).
gpu: install
	$(SWAP_TENSORFLOW)
	touch .venv/gpu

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
	$(PIN) --extra dask --extra s3 --extra test pyproject.toml requirements-cpu.in --overrides requirements-cpu.in \
		--output-file requirements.txt
	sed -n "s/^tensorflow-cpu\(==[^ ]*\).*/tensorflow[and-cuda]\1; sys_platform == 'linux'/p" requirements.txt | \
		$(PIN) - --constraints requirements.txt | grep -E '^(nvidia-|tensorflow==)' > requirements-gpu.txt
