"""YOLOF R50 from JPEG files to boxes, against `DetInferencer`. With no threshold, each side has NMS's full work."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from mmdet.apis import DetInferencer
from mmengine.config import Config
from stock import shared_start
from timing import OURS, Bench, apart, medians

from mmnight import apis
from mmnight.config.merging import Dict
from mmnight.datasets.domains import Domain

BATCH, ROUNDS = 4, 3
IMAGES = 32 if torch.cuda.is_available() else 8


def row(bench: Bench) -> dict[str, float]:
    config, weights = apart(partial(shared_start, bench, 'day_only_bdd', {'model.test_cfg.score_thr': 0}))
    paths = Domain(bench.source).require_frames(labelled=False).paths.tolist()[:IMAGES]
    return medians(
        {
            'stock': partial(_stock, config, weights, paths),
            OURS: partial(_ours, weights, 'auto', paths),
            f'{OURS} fp32': partial(_ours, weights, 'fp32', paths),
        }
    )


def _stock(config: Dict, weights: Path, paths: list[str]) -> list[float]:
    inferencer = DetInferencer(Config(config), str(weights), palette='random', show_progress=False)
    return _seconds(lambda files: inferencer(files, batch_size=BATCH), paths)


def _ours(weights: Path, precision: str, paths: list[str]) -> list[float]:
    detector = apis.Detector(weights, precision=precision, batch_size=BATCH)
    return _seconds(lambda files: list(detector.stream(files)), paths)


def _seconds(detect: Callable[[list[str]], object], paths: list[str]) -> list[float]:
    """For one image."""
    detect(paths[:BATCH])
    seconds = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        detect(paths)
        seconds.append((time.perf_counter() - start) / len(paths))
    return seconds
