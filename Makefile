PYTHON ?= python3
SERVE_ENV := .venv
TEST_ENV := .venv-test

.PHONY: serve test lint requirements

serve: $(SERVE_ENV)/installed
	@exec "$(CURDIR)/$(SERVE_ENV)/bin/egressgate" serve $(ARGS)

test: $(TEST_ENV)/installed
	$(TEST_ENV)/bin/pytest -n 2 --dist worksteal $(ARGS)

lint: $(TEST_ENV)/installed
	$(TEST_ENV)/bin/ruff check
	$(TEST_ENV)/bin/ruff format --check
	$(TEST_ENV)/bin/mypy
	$(TEST_ENV)/bin/lint-imports

# Needs uv. Add ARGS=--upgrade to move the pins.
COMPILE := uv pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header
requirements:
	$(COMPILE) $(ARGS) pyproject.toml --group build -o requirements.txt
	$(COMPILE) $(ARGS) pyproject.toml --all-extras --group build --group dev -c requirements.txt -o requirements-dev.txt

$(SERVE_ENV)/installed: requirements.txt pyproject.toml
$(TEST_ENV)/installed: requirements-dev.txt pyproject.toml
$(SERVE_ENV)/installed $(TEST_ENV)/installed:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.12")'
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet --require-hashes -r $(filter requirements%,$^)
	$(@D)/bin/python -m pip install --quiet --no-deps --no-build-isolation --editable .
	@touch $@
