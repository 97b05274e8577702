PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test test-long gpu-check lint bench

install: .venv/installed

# MMEngine depends on the OpenCV build that links libGL, which servers often lack. The headless build
# of the same version needs none and installs over it.
.venv/installed: pyproject.toml requirements.txt setup.py
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -e '.[dev]'
	$(BIN)/python -c 'import cv2' 2>/dev/null || $(BIN)/pip install --force-reinstall --no-deps \
		"$$($(BIN)/pip freeze | sed -n 's/^opencv-python==/opencv-python-headless==/p')"
	touch $@

demo: install
	$(BIN)/mmnight demo

# These compare bit for bit, which a GPU does not promise.
test: install
	CUDA_VISIBLE_DEVICES= $(BIN)/pytest

test-long: install
	CUDA_VISIBLE_DEVICES= $(BIN)/pytest -m long

gpu-check: install
	$(BIN)/python -c 'import torch; print(torch.cuda.get_device_name())'
	$(BIN)/pytest -m cuda
	$(MAKE) bench

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: install
	$(BIN)/pip install -e '.[bench]'
	$(BIN)/python tools/benchmarks/run.py $(if $(SOURCE),--source "$(SOURCE)")
