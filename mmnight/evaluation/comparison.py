"""Groups of runs against a baseline, on one domain."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mmnight.datasets.records import Records
from mmnight.errors import UserError
from mmnight.evaluation.bootstrap import average_precision, draw_weights, precision
from mmnight.evaluation.detections import Detections
from mmnight.evaluation.intervals import Difference, difference
from mmnight.evaluation.lineage import Group
from mmnight.evaluation.matches import Matches, match
from mmnight.evaluation.mistakes import Mistakes, find_mistakes
from mmnight.evaluation.stored_runs import StoredRun
from mmnight.evaluation.sufficiency import Uncorrected, effective_count, rare_classes, resampling_units, shortage

RESAMPLES = 1000
_TOLERANCE = 0.005  # in points, between a stored score and that of the stored predictions


@dataclass(frozen=True)
class Estimate:
    """A group's score in points: the mean over its seeds."""

    mean: float
    spread: float | None  # the standard deviation between seeds, if there are several
    difference: Difference | None  # None for the baseline, and where the baseline has no score

    @classmethod
    def of(cls, points: np.ndarray, change: Difference | None = None) -> 'Estimate':
        """From a row for each seed: its score on the real images, then on each resample."""
        spread = float(points[:, 0].std(ddof=1)) if len(points) > 1 else None
        return cls(float(points[:, 0].mean()), spread, change)

    def describe(self, digits: int) -> str:
        return f'{self.mean:.{digits}f}' + ('' if self.spread is None else f' ± {self.spread:.{digits}f}')


@dataclass(frozen=True)
class Entry:
    """One group on one domain. Classes with no boxes are left out."""

    group: Group
    scores: dict[str, Estimate]  # by metric
    per_class: dict[str, Estimate]  # AP
    curves: dict[str, NDArray[np.float64]]  # by class: precision at each recall and IoU 0.5, the mean over seeds
    mistakes: Mistakes  # of the lowest seed
    cross_checks: list[Difference]  # in AP: without the rare classes, and without uncorrected frames


@dataclass(frozen=True)
class Comparison:
    name: str  # the domain's
    truth: Records
    units: int  # how many rides, blocks of neighbours or single images were resampled
    baseline: Entry | None  # None if the baseline has no scores here
    others: list[Entry]
    rare: list[str]  # the classes that have too few boxes for a verdict
    withheld: str | None  # why no change here gets a verdict
    uncorrected: Uncorrected | None

    @property
    def entries(self) -> list[Entry]:
        return [self.baseline, *self.others] if self.baseline else self.others


@dataclass(frozen=True)
class _Resampled:
    """Each score has a row for each seed: on the real images, then on each resample."""

    group: Group
    scores: dict[str, np.ndarray]
    cross_checks: dict[str, dict[str, np.ndarray]]  # the scores again, by the doubtful part that is left out
    per_class: dict[str, np.ndarray]
    curves: dict[str, np.ndarray]
    mistakes: Mistakes


def compare(groups: Sequence[Group], domain: str, truth: Records, uncorrected: Uncorrected | None = None) -> Comparison:
    """The first group is the baseline. Every run meets the same resamples."""
    weights, units = resampling_weights(truth, np.ones(len(truth), bool)), resampling_units(truth)
    rare, withheld = rare_classes(truth), shortage(truth)
    if uncorrected and uncorrected.unfinished:
        withheld = 'unfinished labels'
    corrected = ~uncorrected.frames if uncorrected and not withheld else None
    baseline, *others = (
        _resample(group, domain, truth, weights, rare, corrected) if group.scored(domain) else None for group in groups
    )
    entries = [_entry(other, baseline, effective_count(units), rare, withheld) for other in others if other]
    first = _entry(baseline, None, 0, rare, withheld) if baseline else None
    return Comparison(domain, truth, int(units.max()) + 1, first, entries, rare, withheld, uncorrected)


def resampling_weights(truth: Records, kept: NDArray[np.bool_]) -> NDArray[np.int32]:
    """A row for the `kept` images as they are, then one for each resample of them."""
    weights = np.zeros((1 + RESAMPLES, len(truth)), np.int32)
    weights[0, kept], weights[1:, kept] = 1, draw_weights(resampling_units(truth.keep_images(kept)), RESAMPLES)
    return weights


def resampled_points(
    group: Group, domain: str, truth: Records, weights: np.ndarray
) -> tuple[np.ndarray, list[tuple[Detections, list[Matches]]]]:
    """AP of shape (seed, resample, class, IoU threshold); and each seed's detections, with their matches."""
    tables, seeds = [], []
    for run in group.runs:
        detections = run.detections(domain, truth)
        seeds.append((detections, classes := match(truth, detections)))
        whole = average_precision(classes, np.ones((1, len(truth)), np.int32))
        _require_stored_score(run, domain, float(np.nanmean(whole)))
        tables.append(average_precision(classes, weights))
    return np.array(tables), seeds


def _resample(
    group: Group, domain: str, truth: Records, weights: np.ndarray, rare: list[str], corrected: np.ndarray | None
) -> _Resampled:
    labels = {name: truth.classes.index(name) for name in truth.box_counts()}
    points, seeds = resampled_points(group, domain, truth, weights)
    curves = [[precision(matches, weights[:1])[0, 0] for matches in classes] for _, classes in seeds]
    ap, curve = points.mean(axis=3), np.mean(curves, axis=0)
    cross_checks = {}
    if common := [label for name, label in labels.items() if name not in rare]:
        cross_checks['rare classes'] = summarised(points[:, :, common])
    if corrected is not None:
        again = [average_precision(classes, weights * corrected) for _, classes in seeds]
        cross_checks['drafts'] = summarised(np.array(again)[:, :, common])
    return _Resampled(
        group,
        summarised(points),
        cross_checks,
        {name: ap[..., label] for name, label in labels.items()},
        {name: curve[label] for name, label in labels.items()},
        find_mistakes(truth, *seeds[0]),
    )


def summarised(points: np.ndarray) -> dict[str, np.ndarray]:
    """From AP of shape (seed, resample, class, IoU threshold), each metric of shape (seed, resample)."""
    return {'AP': _over_classes(points.mean(axis=3)), 'AP50': _over_classes(points[..., 0])}


def _over_classes(points: np.ndarray) -> np.ndarray:
    """The mean over the classes that have boxes; NaN for a resample that has none."""
    return np.ma.masked_invalid(points).mean(axis=-1).filled(np.nan)


def _require_stored_score(run: StoredRun, domain: str, found: float) -> None:
    if abs(found - (stored := run.metrics[domain]['AP'])) > _TOLERANCE:
        raise UserError(
            f'{run.predictions(domain)} scores AP {found:.2f}, but metrics.json says {stored:.2f}, so one was changed. '
            'Score the weights again with `mmnight test`.'
        )


def _entry(own: _Resampled, baseline: _Resampled | None, units: float, rare: list[str], withheld: str | None) -> Entry:
    def changes(ours: dict[str, np.ndarray], theirs: dict[str, np.ndarray]) -> dict[str, Difference]:
        same_seeds = baseline is not None and own.group.seeds == baseline.group.seeds
        return {
            key: replace(difference(ours[key], theirs[key], same_seeds, units), withheld=withheld) for key in theirs
        }

    overall = changes(own.scores, baseline.scores if baseline else {})
    by_class = changes(own.per_class, baseline.per_class if baseline else {})
    cross_checks = []
    for doubtful, theirs in (baseline.cross_checks if baseline else {}).items():
        cross_checks.append((without := changes(own.cross_checks[doubtful], theirs))['AP'])
        for metric, change in overall.items():
            if change.verdict not in ('cannot tell', without[metric].verdict):
                overall[metric] = replace(change, withheld=f'rests on {doubtful}')
    for name in by_class.keys() & rare:
        by_class[name] = replace(by_class[name], withheld=withheld or 'too few boxes')
    scores = {metric: Estimate.of(points, overall.get(metric)) for metric, points in own.scores.items()}
    classes = {name: Estimate.of(points, by_class.get(name)) for name, points in own.per_class.items()}
    return Entry(own.group, scores, classes, own.curves, own.mistakes, cross_checks)
