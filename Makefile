# Each target sets up all that it needs. `make help` lists them.

PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
SIM ?= icarus
ARGS ?=

BIN := .venv/bin
PROGRAMS := icarus verilator verilator-for-cocotb chromium firefox riscv-gcc
PYTEST := SIM=$(SIM) $(BIN)/python -m pytest
COCOTB_SIMULATOR := $(if $(filter verilator,$(SIM)),verilator-for-cocotb,icarus)

.PHONY: help sim test lint lesson regress bench synth formal exhaustive mutate \
	firmware minilm test-slow test-lesson test-eda test-install $(PROGRAMS) clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-14s %s\n", $$1, $$2 }' Makefile

sim: .venv/.core $(COCOTB_SIMULATOR) ## The lectures' examples and random tensors, RTL against model
	@$(BIN)/qmac sim --on $(SIM) --cocotb $(ARGS)

test: .venv/.test icarus verilator $(COCOTB_SIMULATOR) ## The tests
	$(PYTEST) -n auto --dist worksteal $(ARGS)

lint: .venv/.lint .venv/.test build/lint/qmac ## ruff, mypy and the import rule
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p qmac
	PYTHONPATH=build/lint $(BIN)/lint-imports --no-cache

lesson: .venv/.core ## Write lesson.html
	$(BIN)/qmac lesson -o lesson.html $(ARGS)

regress: .venv/.core verilator ## The random regression, with coverage
	$(BIN)/qmac regress $(ARGS)

bench: .venv/.bench icarus verilator ## Speed, side by side with the peers
	$(BIN)/python -m tests.bench $(ARGS)

synth: .venv/.eda ## Size and Fmax of each top on an ECP5
	$(BIN)/qmac synth $(ARGS)

formal: .venv/.eda ## The formal proofs
	$(BIN)/qmac formal $(ARGS)

exhaustive: .venv/.core verilator ## All 2^32 inputs through the quantizer and the requantizer
	$(BIN)/qmac exhaustive $(ARGS)

mutate: .venv/.eda verilator ## How many planted faults the regression finds
	$(BIN)/qmac mutate $(ARGS)

test-slow: .venv/.test icarus verilator ## The tests that take too long for `make test`
	$(PYTEST) -m slow -n auto --dist worksteal $(ARGS)

minilm: .venv/.test verilator ## A transformer from huggingface.co, through the RTL
	$(PYTEST) -m minilm $(ARGS)

firmware: .venv/.test verilator riscv-gcc ## Compiled networks on a RISC-V core with the NPU
	$(PYTEST) -m firmware -v $(ARGS)

test-lesson: .venv/.test icarus chromium firefox ## The lesson in a browser
	$(PYTEST) -m browser $(ARGS)

test-eda: .venv/.test .venv/.eda icarus verilator ## The tests that need Yosys
	$(PYTEST) -m eda $(ARGS)

test-install: .venv/.test icarus ## The wheel and a git URL, in fresh environments
	$(PYTEST) -m install $(ARGS)

clean: ## Remove the environment, installed tools and build products
	rm -rf .venv .tools build dist waves lesson.html

$(PROGRAMS): .venv/.core
	@QMAC_TOOLS=.tools $(BIN)/qmac install --quiet $@

# Named for its version, so that an environment of another Python is made again.
.venv/.python$(PYTHON_VERSION):
	@$(PYTHON) -V 2>/dev/null | grep -qF 'Python $(PYTHON_VERSION).' || { \
		echo "qmac needs Python $(PYTHON_VERSION), the newest that cocotb supports." \
			"Install it, as by 'uv python install $(PYTHON_VERSION)', or set PYTHON to its path." >&2; \
		exit 1; }
	$(PYTHON) -m venv --clear .venv
	@touch $@

.venv/.core: pyproject.toml constraints.txt .venv/.python$(PYTHON_VERSION)
	$(BIN)/python -m pip install --quiet -c constraints.txt -e .
	$(BIN)/python -m compileall -q model rtl tb sim
	@touch $@

.venv/.%: .venv/.core
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.[$*]'
	@touch $@

# mypy and import-linter find the four folders by their package names through these links.
build/lint/qmac:
	mkdir -p $@
	for folder in model rtl tb sim; do ln -s ../../../$$folder $@/$$folder; done
