PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
AGENT := tests/integrations/agent

# The tests start hundreds of processes. Compiling only what they import halves the install.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint bench install versions

demo: $(INSTALLED)
	$(BIN)/spanscore demo $(ARGS)

# More workers than a small machine has cores, since tests of servers spend much time waiting.
test: $(INSTALLED)-dev tests/otlp/js/node_modules tests/web/js/node_modules $(AGENT)/.venv/installed
	$(BIN)/pytest --numprocesses 4 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: $(INSTALLED)-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED)-dev
	$(BIN)/python benchmarks/standard_load.py $(ARGS)

install: $(INSTALLED)

# Writes the versions that are installed to the list of tested ones.
versions: $(INSTALLED)-dev
	$(BIN)/pip list --format freeze --exclude spanscore --exclude pip --exclude setuptools \
		> constraints.txt

# Packs and dashboards are copied at install, so an edit to one needs another.
SOURCES := pyproject.toml constraints.txt $(wildcard packs/* dashboards/*)

$(INSTALLED): $(SOURCES) | $(BIN)/pip
	@echo "Installing spanscore in .venv. The first time takes a minute or two."
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@touch $@

$(INSTALLED)-dev: $(SOURCES) | $(BIN)/pip
	@echo "Installing spanscore and its test tools in .venv."
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	@$(BIN)/python -c 'import spanscore.llm.provider' # or the first tests all compile litellm at once
	@touch $@ $(INSTALLED)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"spanscore needs Python 3.11 or later. Name one: make PYTHON=python3.12 $(MAKECMDGOALS)")'
	$(PYTHON) -m venv .venv

$(AGENT)/.venv/installed: $(AGENT)/requirements.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-compile --requirement $<
	@touch $@

# Without npm, the tests of the JavaScript exporter and of accessibility skip.
%/node_modules: %/package.json
	@if command -v npm > /dev/null; then \
		npm install --silent --no-package-lock --no-audit --no-fund --prefix $(@D) && touch $@; \
	fi
