# uv finds or downloads the Python of .python-version. If uv is absent, it is installed into .uv/.
UV := $(if $(shell command -v uv),uv,.uv/bin/uv)
UV_BOOTSTRAP := $(filter .uv/bin/uv,$(UV))
export UV_SYSTEM_CERTS ?= true
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: run test lint setup constraints

run: setup
	.venv/bin/snakemake

test: setup
	.venv/bin/pytest --numprocesses auto --dist worksteal

lint: setup
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports
	.venv/bin/snakefmt --check Snakefile workflow

setup: .venv/installed

# Pins the latest release of every library.
constraints: | $(UV_BOOTSTRAP)
	$(UV) pip compile pyproject.toml --quiet --all-extras --upgrade --no-annotate \
		--python-version $(file < .python-version) --custom-compile-command "make constraints" \
		--output-file constraints.txt

.venv/installed: pyproject.toml constraints.txt .venv/pyvenv.cfg | $(UV_BOOTSTRAP)
	$(UV) pip install --python .venv --compile-bytecode --constraints constraints.txt \
		--requirements pyproject.toml --all-extras --editable .
	.venv/bin/python -m compileall -q src
	touch $@

.venv/pyvenv.cfg: .python-version | $(UV_BOOTSTRAP)
	$(UV) venv --clear .venv

.uv/bin/uv:
	python3 -m venv .uv
	.uv/bin/python -m pip install --quiet --constraint constraints.txt uv
