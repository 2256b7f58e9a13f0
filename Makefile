PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt

.PHONY: run test test-programs pins check-pins

run: .venv/local.installed
	$(BIN)/vico run --out out/sample

test: .venv/dev.installed test-programs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder

$(BIN)/pip:
	$(PYTHON) -c 'import sys; sys.exit("ViCo needs Python 3.11 or newer: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv

.venv/local.installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing into .venv; the first time takes a few minutes."
	$(INSTALL) --editable '.[local]'
	touch $@

.venv/dev.installed: .venv/local.installed
	$(INSTALL) --no-compile --editable '.[train,text,vision,dev]'
	touch $@

# Spark's tests need Java 17. Those that need an S3 server or a browser are skipped without one.
test-programs: | $(BIN)/pip
	@if ! command -v java >/dev/null && [ -z "$$JAVA_HOME" ] && command -v apt-get >/dev/null && [ "$$(id -u)" = 0 ]; then \
		apt-get update -qq && apt-get install -qq --yes --no-install-recommends default-jre-headless >/dev/null; fi
	@if ! (PATH=$$PATH:.venv/tools/bin; command -v minio && command -v weed) >/dev/null && command -v micromamba >/dev/null; then \
		rm -rf .venv/tools && micromamba create --yes --quiet --prefix "$(CURDIR)/.venv/tools" --channel conda-forge minio-server seaweedfs; fi
	@if ! command -v chromium >/dev/null && command -v apt-get >/dev/null && [ "$$(id -u)" = 0 ]; then \
		apt-get update -qq && apt-get install -qq --yes --no-install-recommends chromium >/dev/null; fi

check-pins: .venv/dev.installed
	UV=$(BIN)/uv .ci/check-pins

# Write the versions in .venv to constraints.txt. Triton's must be the one that the public torch asks for.
pins:
	$(BIN)/pip list --format freeze --exclude vico --exclude pip | sed 's/+.*//' > constraints.txt
	UV=$(BIN)/uv .ci/check-pins
