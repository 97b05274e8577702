"""A chain of runs that learn one domain after another: each stage's score on each domain."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from mmnight.evaluation.lineage import Group, ancestry
from mmnight.evaluation.stored_runs import StoredRun


@dataclass(frozen=True)
class Stage:
    """In points of AP50."""

    name: str
    scores: dict[str, float]  # by domain, where it was scored on the same labels as the last stage that was
    learnt: list[str]  # the domains that it and the earlier stages trained on
    average: float | None  # over those of them that it has scores for
    forgetting: float | None  # the mean fall of earlier stages' domains, each from its best since it was learnt


@dataclass(frozen=True)
class Stages:
    domains: list[str]  # in the order that they were learnt
    rows: list[Stage]


def stages_of(groups: Sequence[Group]) -> Stages | None:
    """Those that led to the last group's lowest seed, if they learn several domains and hold every other group."""
    chain = ancestry(groups[-1].runs[0])
    folders = {folder.resolve() for run in chain for folder in (run.path, run.path / 'start')}
    rows: list[Stage] = []
    protocols = {name: run.metrics[name]['protocol'] for run in chain for name in run.metrics if run.scored(name)}
    for run in chain:
        rows.append(_stage(run, {n for n in run.metrics if run.metrics[n]['protocol'] == protocols.get(n)}, rows))
    domains = [name for name in rows[-1].learnt if name in protocols]
    related = all(group.runs[0].path.resolve() in folders for group in groups)
    return Stages(domains, rows) if related and min(len(domains), len(rows)) > 1 else None


def _stage(run: StoredRun, comparable: set[str], earlier: Sequence[Stage]) -> Stage:
    scores = {name: own['AP50'] for name, own in run.metrics.items() if name in comparable}
    before = earlier[-1].learnt if earlier else []
    learnt = list(dict.fromkeys([*before, *run.trained_on]))
    falls = [
        max(best) - scores[name]
        for name in before
        if name in scores and (best := [s.scores[name] for s in earlier if name in s.learnt and name in s.scores])
    ]
    known = [scores[name] for name in learnt if name in scores]
    return Stage(run.name, scores, learnt, fmean(known) if known else None, fmean(falls) if falls else None)
