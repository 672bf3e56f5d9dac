PYTHON ?= python3
VENV ?= .venv
DEMO_VENV ?= .venv-demo
INSTALL = -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test check bench constraints

demo: $(DEMO_VENV)/.core
	$(DEMO_VENV)/bin/whyfit demo

test: $(VENV)/.test
	$(VENV)/bin/python -m pytest

check: $(VENV)/.check
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

# make bench RACES="boosting --only adult". The two variables, where set, slow NumPy's BLAS.
bench: $(VENV)/.bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(VENV)/bin/python -m benchmarks $(RACES)

# Pin the newest releases that pyproject.toml allows.
constraints:
	$(PYTHON) -m venv --clear .venv-pins
	.venv-pins/bin/python -m pip install --quiet --editable ".[test,check,bench]"
	.venv-pins/bin/python -m pip freeze --exclude-editable > constraints.txt
	rm -r .venv-pins

$(DEMO_VENV)/.core: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(DEMO_VENV)
	$(DEMO_VENV)/bin/python $(INSTALL) .
	touch $@

$(VENV)/.test $(VENV)/.check $(VENV)/.bench: $(VENV)/.%: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python $(INSTALL) ".[$*]"
	touch $@
