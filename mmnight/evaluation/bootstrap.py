"""COCO's AP on resampled images. A resample is a weight for each image: the number of times it was drawn."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mmnight.evaluation.matches import IOU_THRESHOLDS, Matches

RECALLS = np.linspace(0, 1, 101)
_CELLS_AT_ONCE = 2**19  # resamples times detections; more would not stay in the processor's cache


def draw_weights(units: NDArray[np.int64], resamples: int) -> NDArray[np.int32]:
    """Shape (resample, image). `units` numbers each image's ride, and rides are drawn whole, with replacement.

    The draws are always the same, so a report can be made again to the last digit.
    """
    count = units.max() + 1
    drawn = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), resamples)
    return np.ascontiguousarray(drawn[:, units], np.int32)


def average_precision(classes: Sequence[Matches], weights: NDArray[np.int32]) -> NDArray[np.float64]:
    """In points, of shape (resample, class, IoU threshold). It is NaN where a resample has no box of the class."""
    points = np.empty((len(weights), len(classes), IOU_THRESHOLDS))
    for label, matches in enumerate(classes):
        step = max(1, _CELLS_AT_ONCE // (len(matches.owners) + IOU_THRESHOLDS * len(RECALLS)))
        for start in range(0, len(weights), step):
            points[start : start + step, label] = 100 * precision(matches, weights[start : start + step]).mean(axis=2)
    return points


def precision(matches: Matches, weights: NDArray[np.int32]) -> NDArray[np.float64]:
    """COCO's interpolated precision, of shape (resample, IoU threshold, recall).

    Precision peaks only at hits, so all that is needed of the other detections is how many rank above each hit.
    """
    boxes = weights @ matches.boxes
    copies = weights.take(matches.owners, axis=1)
    ranked = copies.cumsum(axis=1, dtype=np.int32)
    curves = np.empty((len(weights), IOU_THRESHOLDS, len(RECALLS)))
    for threshold in range(IOU_THRESHOLDS):
        hits, ignored = np.flatnonzero(matches.hits[threshold]), np.flatnonzero(matches.ignored[threshold])
        found = copies.take(hits, axis=1).cumsum(axis=1, dtype=np.int32)
        judged = ranked.take(hits, axis=1)
        if len(ignored):
            excused = np.pad(copies.take(ignored, axis=1).cumsum(axis=1), ((0, 0), (1, 0)))
            judged -= excused.take(np.searchsorted(ignored, hits), axis=1)
        curves[:, threshold] = _interpolate(found / np.maximum(boxes, 1)[:, None], found / np.maximum(judged, 1))
    curves[boxes == 0] = np.nan
    return curves


def _interpolate(recall: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """For each row, the best precision at or beyond each of `RECALLS`; 0 where that is never reached."""
    best = np.zeros((len(precision), precision.shape[1] + 1))
    np.maximum.accumulate(precision[:, ::-1], axis=1, out=best[:, -2::-1])
    return np.take_along_axis(best, np.array([row.searchsorted(RECALLS) for row in recall]), axis=1)
