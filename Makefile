PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
# `make gpu-check WITH=python3` runs the checkout in an environment that has the requirements, and installs nothing.
RUN := $(if $(WITH),PYTHONPATH="$(CURDIR)" $(WITH),$(BIN)/python)

.PHONY: install demo test test-long gpu-check lint bench

install: .venv/installed

# MMEngine depends on the OpenCV build that links libGL, which servers often lack. The headless build
# of the same version needs none and installs over it.
.venv/installed: .python-version pyproject.toml requirements.txt setup.py
	$(PYTHON) -m venv $(if $(filter .python-version,$?),--clear) .venv
	$(BIN)/pip install -e '.[dev]'
	$(BIN)/python -c 'import cv2' 2>/dev/null || $(BIN)/pip install --force-reinstall --no-deps \
		"$$($(BIN)/pip freeze | sed -n 's/^opencv-python==/opencv-python-headless==/p')"
	touch $@

demo: install
	$(BIN)/mmnight demo

# These compare bit for bit, which a GPU does not promise.
test: install
	CUDA_VISIBLE_DEVICES= OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

test-long: install
	CUDA_VISIBLE_DEVICES= $(BIN)/pytest -m long

gpu-check: $(if $(WITH),,install)
	$(RUN) -c 'import torch; print(torch.cuda.get_device_name())'
	$(RUN) -m pytest -m cuda
	$(MAKE) bench

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(if $(WITH),,install)
	$(if $(WITH),,$(BIN)/pip install -e '.[bench]')
	$(RUN) tools/benchmarks/run.py $(if $(SOURCE),--source "$(SOURCE)")
