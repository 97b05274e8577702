"""From a label file and each image's detections to AP, against `CocoMetric`: 4,000 images, 100 detections each."""

import math
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmdet.evaluation import CocoMetric
from timing import OURS, Bench, apart

from mmnight.datasets.builder import RecordsBuilder, with_paths
from mmnight.datasets.coco_writing import write_coco
from mmnight.datasets.readers.bdd import DAY_NIGHT_CLASSES as CLASSES
from mmnight.datasets.records import Records
from mmnight.evaluation.metric import DomainMetric

IMAGES, BOXES, DETECTIONS = 4000, 18, 100


def row(bench: Bench) -> dict[str, float]:
    write_coco(bench.folder / 'data/val.json', truth := _truth())
    for name in truth.names.tolist():
        (bench.folder / 'data' / name).touch()
    (stock, expected), (ours, found) = (apart(partial(_score, bench.folder / 'data', own)) for own in (False, True))
    if not math.isclose(found, 100 * expected, abs_tol=0.051):
        raise RuntimeError(f'The scores differ: {found} against {100 * expected}.')
    return {'stock': stock, OURS: ours}


def _truth() -> Records:
    rng, builder = np.random.default_rng(0), RecordsBuilder('coco', CLASSES)
    for image in range(IMAGES):
        builder.add_image(f'{image}.jpg')
        for corner, size in zip(rng.uniform(0, 600, (BOXES, 2)), rng.uniform(8, 120, (BOXES, 2)), strict=True):
            builder.add_box(CLASSES[rng.integers(len(CLASSES))], [*corner, *(corner + size)])
    records = builder.build()
    return with_paths(records, records.names.tolist())


def _samples(first_id: int) -> list[dict[str, Any]]:
    """Detections are boxes of their image, moved a little or a lot."""
    rng, truth, samples = np.random.default_rng(1), _truth(), []
    for image in range(IMAGES):
        rows = image * BOXES + rng.integers(BOXES, size=DETECTIONS)
        moves = np.tile(rng.normal(0, 8, (DETECTIONS, 2)), 2)
        found = dict(bboxes=truth.boxes[rows] + moves, labels=truth.labels[rows], scores=rng.random(DETECTIONS))
        instances = {key: torch.from_numpy(values) for key, values in found.items()}
        samples.append(dict(img_id=first_id + image, domain='val', ori_shape=(720, 1280), pred_instances=instances))
    return samples


def _score(data: Path, ours: bool) -> tuple[float, float]:
    """The seconds, and AP."""
    samples, start = _samples(first_id=0 if ours else 1), time.perf_counter()
    metric = DomainMetric([dict(path=str(data), name='val', split='val')]) if ours else CocoMetric(f'{data}/val.json')
    metric.dataset_meta = dict(classes=CLASSES)
    metric.process(None, samples)
    scores = metric.evaluate(IMAGES)
    return time.perf_counter() - start, scores['val/AP' if ours else 'coco/bbox_mAP']
