"""Groups of runs against a baseline, on one domain."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mmnight.datasets.records import Records
from mmnight.datasets.rides import rides_of
from mmnight.errors import UserError
from mmnight.evaluation.bootstrap import average_precision, draw_weights, precision
from mmnight.evaluation.intervals import Difference, difference
from mmnight.evaluation.lineage import Group
from mmnight.evaluation.matches import match
from mmnight.evaluation.mistakes import Mistakes, find_mistakes
from mmnight.evaluation.predictions import read_predictions
from mmnight.evaluation.stored_runs import StoredRun

RESAMPLES = 1000
_TOLERANCE = 0.005  # in points, between a stored score and that of the stored predictions


@dataclass(frozen=True)
class Estimate:
    """A group's score in points: the mean over its seeds."""

    mean: float
    spread: float | None  # the standard deviation between seeds, if there are several
    difference: Difference | None  # None for the baseline, and where the baseline has no score


@dataclass(frozen=True)
class Entry:
    """One group on one domain. Classes with no boxes are left out."""

    group: Group
    scores: dict[str, Estimate]  # by metric
    per_class: dict[str, Estimate]  # AP
    curves: dict[str, NDArray[np.float64]]  # by class: precision at each recall and IoU 0.5, the mean over seeds
    mistakes: Mistakes  # of the lowest seed


@dataclass(frozen=True)
class Comparison:
    name: str  # the domain's
    truth: Records
    units: int  # how many rides were resampled; as many as the images where rides are unknown
    baseline: Entry | None  # None if the baseline has no scores here
    others: list[Entry]

    @property
    def entries(self) -> list[Entry]:
        return [self.baseline, *self.others] if self.baseline else self.others


@dataclass(frozen=True)
class _Resampled:
    """Each score has a row for each seed: on the real images, then on each resample."""

    group: Group
    scores: dict[str, np.ndarray]
    per_class: dict[str, np.ndarray]
    curves: dict[str, np.ndarray]
    mistakes: Mistakes


def compare(groups: Sequence[Group], domain: str, truth: Records) -> Comparison:
    """The first group is the baseline. Every run meets the same resamples."""
    rides = rides_of(truth.names.tolist())
    units = rides if rides.any() else np.arange(len(truth))  # one ride cannot be resampled
    weights = np.vstack([np.ones(len(truth), np.int32), draw_weights(units, RESAMPLES)])
    baseline, *others = (_resample(g, domain, truth, weights) if g.scored(domain) else None for g in groups)
    entries = [_entry(other, baseline) for other in others if other]
    return Comparison(domain, truth, int(units.max()) + 1, _entry(baseline, None) if baseline else None, entries)


def _resample(group: Group, domain: str, truth: Records, weights: np.ndarray) -> _Resampled:
    labels = {name: truth.classes.index(name) for name in truth.box_counts()}
    tables, curves, mistakes = [], [], None
    for run in group.runs:
        detections = read_predictions(run.predictions(domain), truth)
        classes = match(truth, detections)
        tables.append(average_precision(classes, weights))
        _require_stored_score(run, domain, float(np.nanmean(tables[-1][0])))
        curves.append([precision(matches, weights[:1])[0, 0] for matches in classes])
        mistakes = mistakes or find_mistakes(truth, detections, classes)
    assert mistakes is not None
    points = np.array(tables)  # (seed, resample, class, IoU threshold)
    ap, ap50, curve = points.mean(axis=3), points[..., 0], np.mean(curves, axis=0)
    return _Resampled(
        group,
        {'AP': _over_classes(ap), 'AP50': _over_classes(ap50)},
        {name: ap[..., label] for name, label in labels.items()},
        {name: curve[label] for name, label in labels.items()},
        mistakes,
    )


def _over_classes(points: np.ndarray) -> np.ndarray:
    """The mean over the classes that have boxes; NaN for a resample that has none."""
    return np.ma.masked_invalid(points).mean(axis=-1).filled(np.nan)


def _require_stored_score(run: StoredRun, domain: str, found: float) -> None:
    if abs(found - (stored := run.metrics[domain]['AP'])) > _TOLERANCE:
        raise UserError(
            f'{run.predictions(domain)} scores AP {found:.2f}, but metrics.json says {stored:.2f}, so one was changed. '
            'Score the weights again with `mmnight test`.'
        )


def _entry(own: _Resampled, baseline: _Resampled | None) -> Entry:
    same_seeds = baseline is not None and own.group.seeds == baseline.group.seeds

    def estimate(points: np.ndarray, against: np.ndarray | None) -> Estimate:
        spread = float(points[:, 0].std(ddof=1)) if len(points) > 1 else None
        change = None if against is None else difference(points, against, same_seeds)
        return Estimate(float(points[:, 0].mean()), spread, change)

    scores = {key: estimate(rows, baseline.scores[key] if baseline else None) for key, rows in own.scores.items()}
    classes = {
        key: estimate(rows, baseline.per_class[key] if baseline else None) for key, rows in own.per_class.items()
    }
    return Entry(own.group, scores, classes, own.curves, own.mistakes)
