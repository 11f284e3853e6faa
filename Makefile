# orjson and onnxruntime have no build for a later Python.
PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
SERVE_ENV := .venv
TEST_ENV := .venv-test
LANGCHAIN_ENV := .venv-langchain
BENCH_ENV := .venv-bench
FUZZ_ENV := .venv-fuzz
SMOKE := tests/smoke
# Without npm, exa-js is left out and its checks are skipped.
EXA_JS := $(if $(shell command -v npm),$(SMOKE)/node_modules/installed)
CLIENTS := $(TEST_ENV)/installed $(LANGCHAIN_ENV)/installed $(EXA_JS)

.PHONY: serve test smoke bench fuzz lint requirements

serve: $(SERVE_ENV)/installed
	@exec "$(CURDIR)/$(SERVE_ENV)/bin/egressgate" serve $(ARGS)

test: $(CLIENTS)
	$(TEST_ENV)/bin/pytest -n 3 --dist worksteal $(ARGS)

# Checks the deployment at EGRESSGATE_URL. Every client runs, even after one has failed.
smoke: $(CLIENTS)
	@status=0; \
	$(TEST_ENV)/bin/python $(SMOKE)/with_exa_py.py $(ARGS) || status=1; \
	$(LANGCHAIN_ENV)/bin/python $(SMOKE)/with_exa_py.py $(ARGS) || status=1; \
	$(LANGCHAIN_ENV)/bin/python $(SMOKE)/with_langchain.py $(ARGS) || status=1; \
	if [ -n "$(EXA_JS)" ]; then node $(SMOKE)/with_exa_js.js $(ARGS) || status=1; \
	elif [ "$$SMOKE_REQUIRE_ALL" = 1 ]; then echo "FAIL exa-js: npm is not installed"; status=1; \
	else echo "skip exa-js: npm is not installed"; fi; \
	exit $$status

# ARGS names the benchmarks to run; by default, all.
bench: $(BENCH_ENV)/installed
	$(BENCH_ENV)/bin/python -m tests.bench $(ARGS)

# ARGS names the targets, and --seconds for each; by default, all for five minutes each.
fuzz: $(FUZZ_ENV)/installed
	$(FUZZ_ENV)/bin/python -m fuzz $(ARGS)

lint: $(TEST_ENV)/installed
	$(TEST_ENV)/bin/ruff check
	$(TEST_ENV)/bin/ruff format --check
	$(TEST_ENV)/bin/mypy
	$(TEST_ENV)/bin/lint-imports

# Needs uv. Add ARGS=--upgrade to move the pins.
COMPILE := uv pip compile --quiet --universal --python-version $(PYTHON_VERSION) --generate-hashes --no-header
requirements:
	$(COMPILE) $(ARGS) pyproject.toml --group build -o requirements.txt
	$(COMPILE) $(ARGS) pyproject.toml --all-extras --group build --group dev -c requirements.txt -o requirements-dev.txt
	$(COMPILE) $(ARGS) tests/bench/requirements.in -c requirements-dev.txt -o tests/bench/requirements.txt
	$(COMPILE) $(ARGS) fuzz/requirements.in -c requirements-dev.txt -o fuzz/requirements.txt
	$(COMPILE) $(ARGS) $(SMOKE)/requirements.in -o $(SMOKE)/requirements.txt

# The lists are complete. Left to resolve them, pip may follow an extra past its pin and then fail.
$(SERVE_ENV)/installed: requirements.txt pyproject.toml
$(TEST_ENV)/installed: requirements-dev.txt pyproject.toml
$(BENCH_ENV)/installed: requirements-dev.txt tests/bench/requirements.txt pyproject.toml
$(FUZZ_ENV)/installed: requirements-dev.txt fuzz/requirements.txt pyproject.toml
$(SERVE_ENV)/installed $(TEST_ENV)/installed $(BENCH_ENV)/installed $(FUZZ_ENV)/installed:
	@$(PYTHON) -c '' || { echo "Install Python $(PYTHON_VERSION), or name it: make PYTHON=/path/to/python"; exit 1; }
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet --no-deps --require-hashes $(addprefix -r ,$(filter %.txt,$^))
	$(@D)/bin/python -m pip install --quiet --no-deps --no-build-isolation --editable .
	@# The parsers may write no file, so each would compile its code at every start.
	$(@D)/bin/python -m compileall -q gateway policy
	@touch $@

$(LANGCHAIN_ENV)/installed: $(SMOKE)/requirements.txt
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet --no-deps --require-hashes -r $<
	@touch $@

$(SMOKE)/node_modules/installed: $(SMOKE)/package.json $(SMOKE)/package-lock.json
	cd $(SMOKE) && npm ci --loglevel=error
	@touch $@
