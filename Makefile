PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin
DATA ?= ../shared/data
SYNC := $(UV) sync --quiet --frozen --inexact --compile-bytecode --python $(PYTHON)
DEVELOP := $(SYNC) --extra serve --extra onnx --extra forecast --extra dask
OF_THE_KERNELS := $(foreach name,kernels splits edges boosting_engine shards multiway rules shap \
	associate outliers,tests/test_$(name).py)

.PHONY: demo test test-bounds lint docs bench runtime development

demo: runtime
	mkdir -p build
	$(BIN)/hedgerow train demo/credit.csv --target class --out build/credit.hedgerow --report build/credit.html
	$(BIN)/hedgerow predict build/credit.hedgerow demo/applicants.csv --out build/scored.csv
	@echo "The report is build/credit.html"

test: development
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

test-bounds: development
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=build/bounds $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(OF_THE_KERNELS)

lint: development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(UV)
	$(SYNC) --only-group docs
	$(BIN)/mkdocs build --strict

bench: $(UV)
	$(DEVELOP) --group bench
	$(BIN)/python benchmarks/run.py $(DATA) $(OPTIONS)

runtime: $(UV)
	$(SYNC) --no-dev

# The usual PyTorch is a CUDA build of several GB. A folder in PIP_FIND_LINKS may hold a smaller one.
development: $(UV)
	$(DEVELOP)
ifdef PIP_FIND_LINKS
	$(UV) pip install --quiet --no-index --no-deps --find-links "$(PIP_FIND_LINKS)" torch
	$(UV) pip install --quiet --compile-bytecode torch transformers
else
	$(UV) pip install --quiet --compile-bytecode --torch-backend auto torch transformers
endif

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv
