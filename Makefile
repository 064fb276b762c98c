# Each target makes the environment that it needs in .venv. Only Python 3.11+ and make are required.
PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# The S3 tests' server, where it is missing and micromamba can fetch it. Without it they skip.
WEED := $(if $(shell command -v weed),,$(if $(shell command -v micromamba),.venv/seaweedfs/bin/weed))

.PHONY: demo test lint schema install

demo: $(INSTALLED)
	$(BIN)/rolecast demo

test: $(INSTALLED) $(WEED)
	$(BIN)/pytest -q

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright --pythonpath $(BIN)/python

schema: $(INSTALLED)
	$(BIN)/python -c 'import json; from rolecast.schemas import Job; print(json.dumps(Job.model_json_schema(), indent=1))' > docs/job.schema.json

install: $(INSTALLED)

.venv/seaweedfs/bin/weed: | $(INSTALLED)
	micromamba create --yes --quiet --prefix $(CURDIR)/.venv/seaweedfs --override-channels --channel conda-forge seaweedfs

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[local,dev]'
	touch $@
