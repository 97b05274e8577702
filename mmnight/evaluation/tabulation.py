"""The cells of a table of results, from its rows' finished runs."""

from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np

from mmnight.datasets.records import Records
from mmnight.datasets.rides import Half, in_half
from mmnight.evaluation.comparison import Estimate, resampled_points, resampling_weights, summarised
from mmnight.evaluation.intervals import difference
from mmnight.evaluation.lineage import Group
from mmnight.evaluation.protocols import domains_of, find_labels, require_one_protocol
from mmnight.evaluation.sufficiency import effective_count, resampling_units

Column = dict[str, str]  # by the group's name


def tabulate(
    groups: Sequence[Group],
    paths: Mapping[str, str],
    baseline: str | None,
    oracle: str | None,
    common: Sequence[str],
    rides: Half | None,
) -> dict[str, Column]:
    """Each column by its heading: the last target first, with its gains, and the source last.

    Args:
        paths: Where the data of each domain is, if not where the runs say.
        baseline, oracle: Names of groups.
        common: The classes whose mean AP50 gets a column.
        rides: The half of each target that is scored.
    """
    columns = {'Seeds': {group.name: str(len(group.runs)) for group in groups}}
    domains = domains_of([run for group in groups for run in group.runs])
    for domain in reversed(domains):
        scored = {group.name: group for group in groups if group.scored(domain)}
        if not (runs := [run for group in scored.values() for run in group.runs]):
            continue
        require_one_protocol(runs, domain)
        truth = find_labels(runs, domain, paths.get(domain))
        kept = in_half(truth.names.tolist(), None if domain == domains[0] else rides)
        scores = _scores(scored, domain, truth, resampling_weights(truth, kept), common)
        for metric, points in scores.items():
            columns[f'{domain} {metric}'] = {name: Estimate.of(own).describe(1) for name, own in points.items()}
        if domain == domains[-1] and baseline in scored:
            units = effective_count(resampling_units(truth.keep_images(kept)))
            columns['AP50 gain'] = _gains(scores['AP50'], scored, baseline, units)
            if oracle in scored and 'common' in scores:
                columns['Gap closed'] = _shares_of_gap(scores['common'], baseline, oracle)
    return columns


def trade_off(groups: Sequence[Group]) -> tuple[dict[str, tuple[float, float]], str, str]:
    """Each group's AP50 lost on the source since the first that has one, and on the last target; and those two."""
    source, *_, target = domains_of([run for group in groups for run in group.runs]) * 2

    def mean(group: Group, domain: str) -> float:
        return fmean(run.metrics[domain]['AP50'] for run in group.runs)

    kept = [group for group in groups if group.scored(source)]
    both = [group for group in kept if group.scored(target)]
    return {g.name: (mean(kept[0], source) - mean(g, source), mean(g, target)) for g in both}, source, target


def _scores(
    groups: Mapping[str, Group], domain: str, truth: Records, weights: np.ndarray, common: Sequence[str]
) -> dict[str, dict[str, np.ndarray]]:
    """By metric and group, of shape (seed, resample)."""
    points = {name: resampled_points(group, domain, truth, weights)[0] for name, group in groups.items()}
    scores = {key: {name: summarised(own)[key] for name, own in points.items()} for key in ('AP', 'AP50')}
    if common and set(common) <= set(truth.classes):
        labels = [truth.classes.index(name) for name in common]
        scores['common'] = {name: summarised(own[:, :, labels])['AP50'] for name, own in points.items()}
    return scores


def _gains(points: Mapping[str, np.ndarray], groups: Mapping[str, Group], baseline: str, units: float) -> Column:
    column = {}
    for name in points.keys() - {baseline}:
        gain = difference(points[name], points[baseline], groups[name].seeds == groups[baseline].seeds, units)
        column[name] = f'{gain.change:+z.1f} ({gain.low:+z.1f} to {gain.high:+z.1f})'
    return column


def _shares_of_gap(points: Mapping[str, np.ndarray], baseline: str, oracle: str) -> Column:
    gains = {name: own[:, 0].mean() - points[baseline][:, 0].mean() for name, own in points.items()}
    return {name: f'{round(100 * gain / gains[oracle])}%' for name, gain in gains.items()} if gains[oracle] > 0 else {}
