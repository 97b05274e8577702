"""Noticing a checkpoint whose class names are in another order than its outputs.

MMDetection numbers COCO labels in the order of the file's categories, but saves the config's names.
"""

import shlex

import numpy as np
from scipy.optimize import linear_sum_assignment

from mmnight.datasets.records import Records
from mmnight.evaluation.detections import Detections
from mmnight.evaluation.scores import coco_evaluation

_FEWEST_BOXES = 20  # that another order must put right
_LEAST_GAIN = 2  # how many times as many it must have right, among the classes that it moves


def likely_order(truth: Records, detections: Detections) -> tuple[str, ...] | None:
    """What each of the detector's outputs seems to be, if that is clearly not `truth.classes`."""
    objects, count = truth.keep_boxes(~truth.ignored), len(truth.classes)
    surest = detections.take(np.argsort(-detections.scores, kind='stable')[: len(objects.boxes)])
    if len(surest.scores) < _FEWEST_BOXES:
        return None
    found = coco_evaluation(objects, surest).confusion_matrix()['matrix'][:count, :count].T.astype(float)
    outputs, meant = linear_sum_assignment(found + np.eye(count) / 2, maximize=True)  # without evidence, a name stays
    moved = outputs != meant
    before, after = found[outputs, outputs][moved].sum(), found[outputs, meant][moved].sum()
    if after < max(before + _FEWEST_BOXES, _LEAST_GAIN * before):
        return None
    return tuple(truth.classes[label] for label in meant)


def describe_order(named: tuple[str, ...], likely: tuple[str, ...]) -> str:
    pairs = ''.join(f"\n  '{old}' finds {new}" for old, new in zip(named, likely, strict=True) if old != new)
    option = shlex.quote(f'class_order={list(likely)!r}')
    return (
        f"The checkpoint's class names seem to be in another order than its outputs:{pairs}\n"
        f'A class that it seldom finds is a guess. If this is right, add\n  --cfg-options {option}\n'
        "If the checkpoint's own order is right, give that as class_order."
    )
