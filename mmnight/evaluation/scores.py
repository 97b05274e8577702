"""COCO's AP, on hotcoco."""

from typing import Any

import hotcoco
import numpy as np

from mmnight.datasets.records import Records
from mmnight.evaluation.detections import Detections, to_xywh

_IOU_50, _IOU_75 = 0, 5  # among the thresholds 0.5, 0.55, ..., 0.95


def score(truth: Records, detections: Detections, split: str) -> dict[str, Any]:
    """One domain's entry of `metrics.json`, over exactly the images of `truth`.

    Scores are unrounded points from 0 to 100, with COCO's cap of 100 detections. A class with no boxes is
    None, and stays out of the means. No detections score zero.
    """
    precision = _precision(truth, detections)
    every, small, medium, large = np.moveaxis(precision, -1, 0)
    boxes = truth.box_counts()
    per_class = {
        name: {'AP': _points(every[..., c]), 'AP50': _points(every[_IOU_50, :, c]), 'boxes': boxes.get(name, 0)}
        for c, name in enumerate(truth.classes)
    }
    return {
        'images': len(truth),
        'AP': _points(every),
        'AP50': _points(every[_IOU_50]),
        'AP75': _points(every[_IOU_75]),
        'APs': _points(small),
        'APm': _points(medium),
        'APl': _points(large),
        'per_class': per_class,
        'protocol': {'split': split, 'release': truth.release, 'labels': truth.label_hash()},
    }


def _points(precision: np.ndarray) -> float | None:
    scored = precision[precision >= 0]
    return float(scored.mean() * 100) if scored.size else None


def _precision(truth: Records, detections: Detections) -> np.ndarray:
    """Shape (IoU threshold, recall, class, size range); -1 where there are no boxes."""
    if len(truth.boxes) == 0:
        return np.full((10, 101, len(truth.classes), 4), -1.0)
    evaluation = coco_evaluation(truth, detections)
    evaluation.evaluate()
    evaluation.accumulate()
    assert evaluation.eval is not None
    return np.asarray(evaluation.eval['precision'])[..., -1]


def coco_evaluation(truth: Records, detections: Detections) -> hotcoco.COCOeval:
    """Not yet run. Images and classes are numbered by their places from 0, and detections from 1."""
    labels = hotcoco.COCO.from_arrays(
        images=[{'id': image} for image in range(len(truth))],
        categories=[{'id': label, 'name': name} for label, name in enumerate(truth.classes)],
        image_ids=truth.owners,
        category_ids=truth.labels,
        boxes=to_xywh(truth.boxes),
        area=truth.areas,
        iscrowd=truth.ignored,
    )
    rows = np.column_stack([detections.owners, detections.boxes, detections.scores, detections.labels])
    return hotcoco.COCOeval(labels, labels.load_res(rows), 'bbox')
