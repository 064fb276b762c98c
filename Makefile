# Each target makes the environment that it needs in .venv. Only Python 3.11+ and make are required.
PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# The S3 tests' server, where it is missing and micromamba can fetch it. Without it they skip.
WEED := $(if $(shell command -v weed),,$(if $(shell command -v micromamba),.venv/seaweedfs/bin/weed))
# Likewise llama.cpp, which checks the GGUF exports.
LLAMA := $(if $(shell command -v llama-server),,$(if $(shell command -v micromamba),.venv/llama.cpp/bin/llama-server))
# One more than the cores, since the tests often wait for a server or a disk.
PROCESSES := $(shell expr $$(getconf _NPROCESSORS_ONLN) + 1)
# A file's tests stay in one process, so that its shared fixtures are built once.
# tests/conftest.py orders the files.
PARALLEL := --numprocesses=$(PROCESSES) --maxprocesses=4 --dist=loadfile --no-loadscope-reorder
QUICK := -m 'not (ray or s3 or browser or real_model or slow)' $(PARALLEL)

.PHONY: demo test quick coverage lint reference install programs

demo: $(INSTALLED)
	$(BIN)/rolecast demo

test: $(INSTALLED) programs
	$(BIN)/pytest -q $(PARALLEL)

quick: $(INSTALLED)
	$(BIN)/pytest -q $(QUICK)

coverage: $(INSTALLED)
	$(BIN)/pytest -q $(QUICK) --cov=engine --cov-report=term:skip-covered

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright --pythonpath $(BIN)/python

reference: $(INSTALLED)
	$(BIN)/python docs/make_reference.py

install: $(INSTALLED)

programs: $(WEED) $(LLAMA)

# The dashes let the other tests run where conda-forge is out of reach, or has no such build.
.venv/seaweedfs/bin/weed:
	-micromamba create --yes --quiet --prefix $(CURDIR)/.venv/seaweedfs --override-channels --channel conda-forge seaweedfs

.venv/llama.cpp/bin/llama-server:
	-micromamba create --yes --quiet --prefix $(CURDIR)/.venv/llama.cpp --override-channels --channel conda-forge 'llama.cpp=*=cpu*'

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[local,dev]'
	touch $@
