# Each target sets itself up in a virtual environment, so Python and make are all that it needs.
#
#   PYTHON=python3.9   use that interpreter, in an environment of its own
#   OLDEST=1           use the oldest supported versions of the dependencies
#   ARGS="-k sse"      pass these on to the program that the target runs

ifdef PYTHON
VENV := .venv-$(shell "$(PYTHON)" -c 'import platform; print(platform.python_version())')
else
PYTHON := python3
VENV := .venv
endif

ifdef OLDEST
VENV := $(VENV)-oldest
PINS := 'requests==2.28.*' 'urllib3==1.26.*' 'jsonschema==4.17.3'
endif

RUN := $(VENV)/bin/python
PIP := $(RUN) -m pip --quiet --disable-pip-version-check
REAL_PEERS := conformance/interop conformance/official
PARALLEL := --numprocesses auto --dist loadgroup

# The tests start Python hundreds of times. Without bytecode, each start would compile mcpref anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help demo test lint interop windows survey bench soak zipapp

help: ## list the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "make %-8s %s\n", $$1, $$2 }' Makefile

demo: $(VENV)/has-run ## connect to the mock servers, list their tools and call them
	$(RUN) examples/demo.py

test: $(VENV)/has-test ## run the tests that need no third-party server
	$(RUN) -m pytest $(PARALLEL) $(addprefix --ignore=,$(REAL_PEERS)) $(ARGS)

lint: $(VENV)/has-lint ## check style, format and types
	$(RUN) -m ruff check .
	$(RUN) -m ruff format --check .
	$(RUN) -m mypy
	$(RUN) -m mypy --platform win32

interop: $(VENV)/has-test ## test against real servers and the official suite, installed into .interop/
	$(RUN) -m conformance.interop.peers
	$(RUN) -m pytest $(REAL_PEERS) $(ARGS)

windows: $(VENV)/has-run ## run the tests that touch the system in a Python for Windows, under Wine
	$(RUN) -m conformance.windows $(ARGS)

survey: $(VENV)/has-run ## check ten published servers, installed into .interop/, and print a table
	$(RUN) -m conformance.survey $(ARGS)

bench: $(VENV)/has-run ## compare speed with the official SDKs and a bare loop
	$(RUN) -m tests.benchmarks $(ARGS)

soak: $(VENV)/has-run ## make 100,000 calls from 32 threads while servers are killed and replaced
	$(RUN) -m conformance.soak $(ARGS)

zipapp: ## build dist/mcpref.pyz, one runnable file
	rm -rf build/zipapp
	mkdir -p build/zipapp dist
	"$(PYTHON)" -c 'import shutil as s; s.copytree("mcpref", "build/zipapp/mcpref", ignore=s.ignore_patterns("*pycache*"))'
	printf 'import runpy\n\nrunpy.run_module("mcpref", run_name="__main__")\n' > build/zipapp/__main__.py
	"$(PYTHON)" -m zipapp build/zipapp --compress --python '/usr/bin/env python3' --output dist/mcpref.pyz

# An older pip cannot install this project in place.
$(VENV)/has-run: setup.cfg
	test -x $(RUN) && $(PIP) --version > /dev/null || "$(PYTHON)" -m venv --clear $(VENV)
	$(PIP) install 'pip>=22.3'
	$(PIP) install --editable . $(PINS)
	touch $@

$(VENV)/has-test $(VENV)/has-lint: $(VENV)/has-%: $(VENV)/has-run
	$(PIP) install --editable '.[$*]' $(PINS)
	touch $@
