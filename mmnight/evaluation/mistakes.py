"""What a detector finds, misses and makes up, at IoU 0.5 and one score threshold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mmnight.datasets.records import Records
from mmnight.evaluation.detections import Detections
from mmnight.evaluation.matches import Matches
from mmnight.evaluation.scores import coco_evaluation


@dataclass(frozen=True)
class Mistakes:
    """Each detector is taken at its own best F1, so that one that is merely more confident looks no different."""

    min_score: float
    detections: Detections  # those of that score or more, apart from any on an ignore region
    right: NDArray[np.bool_]  # which of them found a box
    found: NDArray[np.int64]  # (image,)
    missed: NDArray[np.int64]  # (image,)
    false: NDArray[np.int64]  # (image,)
    confusion: NDArray[np.int64]  # (true class, detected class); the last of each is the background


def find_mistakes(truth: Records, detections: Detections, classes: Sequence[Matches]) -> Mistakes:
    places = np.concatenate([matches.places[~matches.ignored[0]] for matches in classes])
    right = np.concatenate([matches.hits[0, ~matches.ignored[0]] for matches in classes])
    boxes = np.sum([matches.boxes for matches in classes], axis=0)
    min_score = _best_threshold(detections.scores[places], right, int(boxes.sum()))
    confident = detections.scores[places] >= min_score
    kept, right = detections.take(places[confident]), right[confident]
    found, false = (np.bincount(kept.owners[which], minlength=len(truth)) for which in (right, ~right))
    confusion = coco_evaluation(truth.keep_boxes(~truth.ignored), kept).confusion_matrix(max_det=len(right) or None)
    return Mistakes(min_score, kept, right, found, boxes - found, false, confusion['matrix'].astype(np.int64))


def most_improved(before: Mistakes, after: Mistakes, count: int) -> list[int]:
    """The images that lost the most misses and false detections, best first. Only those that lost any."""
    gains = (before.missed + before.false) - (after.missed + after.false)
    return [image for image in np.argsort(-gains, kind='stable')[:count].tolist() if gains[image] > 0]


def _best_threshold(scores: np.ndarray, right: np.ndarray, boxes: int) -> float:
    """The least score to keep for the highest F1, over all classes together."""
    if len(scores) == 0:
        return 0.0
    levels, level_of = np.unique(-scores, return_inverse=True)
    found, kept = np.bincount(level_of, right).cumsum(), np.bincount(level_of).cumsum()
    return float(-levels[np.argmax(2 * found / (kept + boxes))])
