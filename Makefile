PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
AGENT := tests/integrations/agent
SEAWEEDFS := .venv/seaweedfs
UV_INSTALL := $(BIN)/uv pip install --quiet

# The tests start hundreds of processes. Compiling only what they import halves the install.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-tools lint bench install versions

demo: $(INSTALLED)
	$(BIN)/spanscore demo $(ARGS)

# More workers than a small machine has cores, since tests of servers spend much time waiting.
test: test-tools
	PATH="$$PATH:$(CURDIR)/$(SEAWEEDFS)/bin" \
		$(BIN)/pytest --numprocesses 6 --dist loadfile --no-loadscope-reorder $(ARGS)

test-tools: $(INSTALLED)-dev $(AGENT)/.venv/installed $(SEAWEEDFS)/bin/weed \
	tests/otlp/js/node_modules tests/web/js/node_modules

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

# Its last steps compile what the tests import, or else each worker would, all at the same time.
$(INSTALLED)-dev: $(SOURCES) | $(BIN)/uv
	@echo "Installing spanscore and its test tools in .venv."
	$(UV_INSTALL) --python .venv --constraint constraints.txt --editable '.[dev]'
	@$(BIN)/python -c 'import spanscore.llm.provider' & \
		$(BIN)/pytest --collect-only > /dev/null; wait
	@touch $@ $(INSTALLED)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"spanscore needs Python 3.11 or later. Name one: make PYTHON=python3.12 $(MAKECMDGOALS)")'
	$(PYTHON) -m venv .venv

$(BIN)/uv: | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt uv

$(AGENT)/.venv/installed: $(AGENT)/requirements.txt | $(BIN)/uv
	$(PYTHON) -m venv --without-pip $(@D)
	$(UV_INSTALL) --python $(@D) --requirement $<
	@touch $@

# Without micromamba, the tests on S3 skip.
$(SEAWEEDFS)/bin/weed: | $(BIN)/pip
	@if command -v micromamba > /dev/null; then \
		micromamba create --quiet -y -p "$(CURDIR)/$(SEAWEEDFS)" -c conda-forge seaweedfs; \
	fi

# Without npm, the tests of the JavaScript exporter and of accessibility skip.
%/node_modules: %/package.json
	@if command -v npm > /dev/null; then \
		npm install --silent --no-package-lock --no-audit --no-fund --prefix $(@D) && touch $@; \
	fi
