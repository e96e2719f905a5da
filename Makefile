PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint compat kernels model bench publish bench-billion wheel

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[dev]"
	touch $@

demo: .venv/installed
	$(BIN)/python -m benchmarks.clicklog build/clicks 1000000
	$(BIN)/hotcol encode build/clicks/ build/encoded/ --plan examples/clicks.toml \
		--save build/clicks.hotcol --overwrite

test: .venv/installed-dev
	$(BIN)/pytest -q

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The older of the two minor versions of scikit-learn that the accelerator supports.
build/older/sklearn: .venv/installed-dev
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --upgrade \
		--target build/older "scikit-learn==1.9.*"
	touch $@

compat: build/older/sklearn
	$(BIN)/python -m tests.compat
	PYTHONPATH=$(CURDIR)/build/older $(BIN)/python -m tests.compat
	PYTHONPATH=$(CURDIR)/build/older $(BIN)/pytest -q tests/test_accel_sklearn.py

KERNEL_TESTS := $(addprefix tests/test_,$(addsuffix .py,keys vocabulary hashing frequency target \
	roles binning label indicators features cross similarity scaling expansion waves embedding \
	lookup wide choosing projections limits fitted_file serving))

# Kernels check no bounds. Here they do, and then every buffer ends where memory does.
kernels: .venv/installed-dev
	rm -rf build/checked
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=build/checked $(BIN)/pytest -q $(KERNEL_TESTS) tests/test_importance.py
	HOTCOL_TEST_GUARD=1 $(BIN)/pytest -q $(KERNEL_TESTS)

build/seaweedfs/bin/weed:
	micromamba create --quiet --yes --prefix $(CURDIR)/build/seaweedfs --channel conda-forge seaweedfs

# The sentence model that the tests of TextEmbedding use.
model: build/model/modules.json

build/model/modules.json: .venv/installed-dev
	$(BIN)/pip install --quiet --disable-pip-version-check sentence-transformers
	$(BIN)/python -c "from sentence_transformers import SentenceTransformer as Model; \
		Model('sentence-transformers/all-MiniLM-L6-v2').save('build/model')"

wheel:
	$(PYTHON) tests/installed.py $(FROM)

bench-billion: .venv/installed-dev
	$(BIN)/python -m benchmarks.billion

bench: .venv/installed-dev
	$(BIN)/python -m compileall -q bindings engine kernels
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/pytest -q benchmarks -k "$(ONLY)" $(OPTIONS)

# The same, with the results written into docs/benchmarks.md.
publish:
	$(MAKE) bench OPTIONS=--publish
