# Each target sets up what it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: serve demo deb quick test lint

serve: .venv/installed
	@exec $(BIN)/bayesd serve $(ARGS)

demo: .venv/installed
	@exec $(BIN)/bayesd demo $(ARGS)

deb: .venv/installed-deb
	.ci/install-programs debhelper
	systemd/debian/build $(BIN)/python dist

quick: .venv/installed-test
	$(BIN)/pytest --quick $(ARGS)

test: .venv/installed-test
	.ci/install-programs
	$(BIN)/pytest $(ARGS)

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[cluster,$*]'
	@touch $@
