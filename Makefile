PYTHON ?= python3
BIN := .venv/bin
DEMO := EMRLENS_HOME=.demo/home $(BIN)/emrlens

.PHONY: demo test test-lab lab check benchmark reference

demo: .venv/installed
	@rm -rf .demo
	@$(DEMO) demo .demo/logs > /dev/null
	$(DEMO) ingest .demo/logs
	$(DEMO) search OutOfMemoryError
	$(DEMO) errors
	$(DEMO) why .demo/logs

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(TESTS)

test-lab: .venv/installed-dev .venv/packed/emrlens.tar.gz
	$(BIN)/python -m lab install hadoop python spark4 s3a-sdk2
	$(BIN)/python -m lab.sandbox $(BIN)/pytest tests/lab $(TESTS)

lab: .venv/installed-dev
	$(BIN)/python -m lab $(or $(LAB),shell)

# The environment for YARN's containers, packed as docs/scaling.md says.
.venv/packed/emrlens.tar.gz: pyproject.toml requirements.lock $(shell find emrlens -name '*.py') | $(BIN)/pip
	rm -rf $(@D) && $(PYTHON) -m venv --copies $(@D)/env
	$(@D)/env/bin/pip install --quiet --disable-pip-version-check --no-compile --constraint requirements.lock '.[opensearch]' venv-pack
	$(@D)/env/bin/venv-pack --quiet --compress-level 1 -p $(@D)/env -o $@

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

reference: .venv/installed-dev
	$(BIN)/python docs/write_reference.py > docs/reference.md

# Drain3 pins old libraries, so it has an environment of its own.
.venv/peers: | $(BIN)/pip
	$(PYTHON) -m venv $@ && $@/bin/pip install --quiet --disable-pip-version-check drain3==0.9.11

benchmark: .venv/installed-dev .venv/peers
	$(BIN)/python -m benchmarks $(BENCHMARKS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml requirements.lock | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint requirements.lock --editable .
	@touch $@

.venv/installed-dev: pyproject.toml requirements.lock | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint requirements.lock --editable '.[dev]'
	@touch .venv/installed $@
