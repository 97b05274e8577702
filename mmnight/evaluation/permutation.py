"""Noticing a checkpoint whose class names are in another order than its outputs.

MMDetection numbers COCO labels in the order of the file's categories, but saves the config's names.
"""

import json
import shlex
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from mmnight.datasets.records import Records
from mmnight.evaluation.detections import Detections
from mmnight.evaluation.scores import coco_evaluation

_FEWEST_BOXES = 20  # that any other order must put right
_FEWEST_FOR_FILE_ORDER = 5  # which is suspected beforehand
_LEAST_GAIN = 2  # how many times as many it must have right, among the classes that it moves
_NEARLY = 0.95


def likely_order(truth: Records, detections: Detections, in_file: Sequence[str]) -> dict[str, bool] | None:
    """What each output seems to be, if that is clearly not `truth.classes`; and whether each is a guess."""
    objects, count = truth.keep_boxes(~truth.ignored), len(truth.classes)
    surest = detections.take(np.argsort(-detections.scores, kind='stable')[: len(objects.boxes)])
    if len(surest.scores) < _FEWEST_BOXES:
        return None
    found = coco_evaluation(objects, surest).confusion_matrix()['matrix'][:count, :count].T.astype(float)
    outputs, best = linear_sum_assignment(found + np.eye(count) / 2, maximize=True)  # without evidence, a name stays

    def is_better(meant: np.ndarray, fewest: int) -> bool:
        before, after = (found[outputs, order][outputs != meant].sum() for order in (outputs, meant))
        return after >= max(before + fewest, _LEAST_GAIN * before)

    filed = np.array([truth.classes.index(name) for name in in_file]) if len(in_file) == count else outputs
    if is_better(filed, _FEWEST_FOR_FILE_ORDER) and found[outputs, filed].sum() >= _NEARLY * found[outputs, best].sum():
        return dict.fromkeys(in_file, False)
    guessed = found[outputs, best] < np.maximum(_FEWEST_FOR_FILE_ORDER, found.sum(axis=1) / 2)
    return (
        dict(zip(np.take(truth.classes, best).tolist(), guessed.tolist(), strict=True))
        if is_better(best, _FEWEST_BOXES)
        else None
    )


def describe_order(named: Sequence[str], likely: Mapping[str, bool]) -> str:
    moved = ((old, new) for old, new in zip(named, likely, strict=True) if old != new or likely[new])
    pairs = ''.join(f"\n  '{old}' finds {new}" + ' (a guess)' * likely[new] for old, new in moved)
    option = shlex.quote(f'class_order={json.dumps([*likely], ensure_ascii=False)}')
    return (
        f"The checkpoint's class names seem to be in another order than its outputs:{pairs}\n"
        f'If this is right, add\n  --cfg-options {option}\n'
        "If the checkpoint's own order is right, give that as class_order."
    )
