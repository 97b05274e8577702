"""COCO's matching of detections to boxes. It happens within each image, so it holds for any resample of them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mmnight.datasets.records import Records
from mmnight.evaluation.detections import Detections
from mmnight.evaluation.scores import coco_evaluation

IOU_THRESHOLDS = 10  # 0.5, 0.55, ..., 0.95


@dataclass(frozen=True)
class Matches:
    """The D detections of one class that COCO scores, in its order: by falling score, then by image."""

    places: NDArray[np.int64]  # (D,) into the detections
    owners: NDArray[np.int64]  # (D,) into the N images
    hits: NDArray[np.bool_]  # (IoU threshold, D) found a box
    ignored: NDArray[np.bool_]  # (IoU threshold, D) fell on an ignore region: neither right nor wrong
    boxes: NDArray[np.int64]  # (N,) how many there are to find in each image


def match(truth: Records, detections: Detections) -> list[Matches]:
    """One for each class of `truth`."""
    evaluation = coco_evaluation(truth, detections)
    evaluation.params.area_rng = evaluation.params.area_rng[:1]  # all sizes
    evaluation.params.area_rng_lbl = evaluation.params.area_rng_lbl[:1]
    evaluation.evaluate()
    cells = [cell for cell in evaluation.eval_imgs if cell and cell['dtIds']]  # one for each image and class
    places = np.array([number - 1 for cell in cells for number in cell['dtIds']], np.int64)
    matched, ignored = (
        np.hstack([np.zeros((IOU_THRESHOLDS, 0), bool), *(cell[key] for cell in cells)])
        for key in ('dtMatched', 'dtIgnore')
    )
    hits, owners = matched & ~ignored, detections.owners[places]
    ranking = np.lexsort((owners, -detections.scores[places]))

    matches = []
    for label in range(len(truth.classes)):
        own = ranking[detections.labels[places[ranking]] == label]
        boxes = np.bincount(truth.owners[(truth.labels == label) & ~truth.ignored], minlength=len(truth))
        matches.append(Matches(places[own], owners[own], hits[:, own], ignored[:, own], boxes))
    return matches
