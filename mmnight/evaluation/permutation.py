"""Noticing a checkpoint whose class names are in another order than its outputs.

MMDetection numbers COCO labels in the order of the file's categories, but saves the config's names.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components
from scipy.special import chdtrc, rel_entr

from mmnight.datasets.records import Records
from mmnight.evaluation.detections import Detections
from mmnight.evaluation.scores import coco_evaluation
from mmnight.quoting import config_option

_FEWEST_BOXES = 20  # that any other order must put right
_FEWEST_FOR_FILE_ORDER = 5  # which is suspected beforehand
_LEAST_GAIN = 2  # how many times as many it must have right, among the classes that it moves
_NEARLY = 0.95
_SIGNIFICANCE = 0.005  # two classes reach it with three boxes each, if all six are swapped


def likely_order(truth: Records, detections: Detections, in_file: Sequence[str]) -> dict[str, bool] | None:
    """What each output seems to be, if that is clearly not `truth.classes`; and whether each is a guess."""
    objects = truth.keep_boxes(~truth.ignored)
    if not len(objects.boxes) or not len(detections.scores):
        return None
    return _order_of_many_boxes(objects, detections, in_file) or _order_with_swaps(objects, detections)


def _confusion(objects: Records, detections: Detections) -> np.ndarray:
    """(output, true class): how many boxes each output was the surest to find."""
    count = len(objects.classes)
    return coco_evaluation(objects, detections).confusion_matrix()['matrix'][:count, :count].T.astype(float)


def _best_order(found: np.ndarray) -> np.ndarray:
    return linear_sum_assignment(found + np.eye(len(found)) / 2, maximize=True)[1]  # without evidence, a name stays


def _order_of_many_boxes(objects: Records, detections: Detections, in_file: Sequence[str]) -> dict[str, bool] | None:
    """An order that puts many of the surest detections right. It need not have evidence of every class it moves."""
    found = _confusion(objects, detections.take(np.argsort(-detections.scores, kind='stable')[: len(objects.boxes)]))
    outputs, best = np.arange(len(found)), _best_order(found)

    def is_better(meant: np.ndarray, fewest: int) -> bool:
        before, after = (found[outputs, order][outputs != meant].sum() for order in (outputs, meant))
        return after >= max(before + fewest, _LEAST_GAIN * before)

    filed = np.array([objects.classes.index(name) for name in in_file]) if len(in_file) == len(found) else outputs
    if is_better(filed, _FEWEST_FOR_FILE_ORDER) and found[outputs, filed].sum() >= _NEARLY * found[outputs, best].sum():
        return dict.fromkeys(in_file, False)
    guessed = found[outputs, best] < np.maximum(_FEWEST_FOR_FILE_ORDER, found.sum(axis=1) / 2)
    names = np.take(objects.classes, best).tolist()
    return dict(zip(names, guessed.tolist(), strict=True)) if is_better(best, _FEWEST_BOXES) else None


def _order_with_swaps(objects: Records, detections: Detections) -> dict[str, bool] | None:
    """An order that mends rare classes. Every detection counts, since those of a rare class have low scores."""
    found = _confusion(objects, detections)
    best, order = _best_order(found), list(objects.classes)
    count, cycles = connected_components(np.eye(len(found))[best])
    for cycle in (np.flatnonzero(cycles == number) for number in range(count)):
        if len(cycle) > 1 and _is_swapped(found[np.ix_(cycle, best[cycle])]):
            for output in cycle:
                order[output] = objects.classes[best[output]]
    return dict.fromkeys(order, False) if tuple(order) != tuple(objects.classes) else None


def _is_swapped(found: np.ndarray) -> bool:
    """From the confusion among a few classes, with the suspected swap on its diagonal.

    A weak detector gives look-alike classes one name, or names them at random. With swapped names it tells them
    apart: each class has most of its boxes on the diagonal, and a G-test finds that chance would hardly do that.
    """
    if (2 * found.diagonal() <= found.sum(axis=0)).any():
        return False
    by_chance = np.outer(found.sum(axis=1), found.sum(axis=0)) / found.sum()
    return bool(chdtrc((len(found) - 1) ** 2, 2 * rel_entr(found, by_chance).sum()) < _SIGNIFICANCE)


def describe_order(named: Sequence[str], likely: Mapping[str, bool]) -> str:
    moved = ((old, new) for old, new in zip(named, likely, strict=True) if old != new or likely[new])
    pairs = ''.join(f"\n  '{old}' finds {new}" + ' (a guess)' * likely[new] for old, new in moved)
    option = config_option('class_order', [*likely])
    return (
        f"The checkpoint's class names seem to be in another order than its outputs:{pairs}\n"
        f'If this is right, add\n  {option}\n'
        "If the checkpoint's own order is right, give that as class_order."
    )
