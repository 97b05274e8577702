"""From groups of stored runs, and the data that they were scored on, to findings."""

import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from mmnight.datasets.records import Records
from mmnight.errors import UserError
from mmnight.evaluation.comparison import compare
from mmnight.evaluation.draft_sources import possible_drafts
from mmnight.evaluation.drafts import find_uncorrected
from mmnight.evaluation.evidence import gather
from mmnight.evaluation.findings import Findings, check_drops
from mmnight.evaluation.late_labels import read_late_labels, with_late_scores
from mmnight.evaluation.lineage import Group
from mmnight.evaluation.protocols import domains_of, find_held_out, find_labels, moved_paths, require_one_protocol
from mmnight.evaluation.stages import stages_of
from mmnight.evaluation.stored_runs import StoredRun

log = logging.getLogger(__name__)


def find(
    groups: list[Group],
    source: str | Path | None,
    targets: Sequence[str | Path],
    target_val: str | Path | None = None,
    max_drop: Mapping[str, float] | None = None,
) -> Findings:
    runs = [run for group in groups for run in group.runs]
    names, paths = domains_of(runs), moved_paths(runs, source, targets)
    frames, late = scored_frames(groups, paths), None
    if target_val is not None:
        late, seen = names[-1], _runs_by_domain(groups, names, Group.saw)
        if late not in seen or any(group.scored(late) for group in groups):
            raise UserError('--target-val is for runs that held out frames with no labels. Use `mmnight test`.')
        paths[late] = str(target_val)
        frames[late] = read_late_labels(seen[late][0], late, frames[late], paths[late])
        for group in (group for group in groups if not group.saw(late)):
            log.warning('%s held out no frames of %s, so it has no scores there.', group.name, late)
        groups = [with_late_scores(group, late, frames[late]) for group in groups]
    labelled = [name for name in names if any(group.scored(name) for group in groups)]
    boxless = [name for name in names if name not in labelled and any(g.runs[0].boxless(name) for g in groups)]
    _require_comparable(groups, labelled, boxless, max_drop or {})

    domains = {}
    for name in labelled:
        log.info('Resampling %s: %d images', name, len(frames[name]))
        drafts = list(possible_drafts(groups, name, frames, names[0], paths.get(name), name == late))
        domains[name] = compare(groups, name, frames[name], find_uncorrected(frames[name], drafts))
    unlabelled = [name for name in names if name not in labelled]
    evidence = []
    for name in (name for name in unlabelled if name in frames and names[0] in domains):
        if (frames[name].paths == '').any():
            log.warning('The frames that were held out of %s are gone. To see them, give --target %s=PATH.', name, name)
        elif found := gather(name, frames[name], domains[names[0]]):
            evidence.append(found)
    checks = list(check_drops(domains.values(), max_drop or {}))
    return Findings(groups, names[0], domains, unlabelled, checks, evidence, stages_of(groups), boxless)


def scored_frames(groups: list[Group], paths: Mapping[str, str]) -> dict[str, Records]:
    """By domain, the labels that the runs were scored on, or else the frames that they held out."""
    names = domains_of([run for group in groups for run in group.runs])
    scored, seen = (_runs_by_domain(groups, names, has) for has in (Group.scored, Group.saw))
    for name, own in scored.items():
        require_one_protocol(own, name)
    frames = {name: find_held_out(own, name, paths.get(name)) for name, own in seen.items() if name not in scored}
    return frames | {name: find_labels(own, name, paths.get(name)) for name, own in scored.items()}


def _runs_by_domain(
    groups: list[Group], names: list[str], has: Callable[[Group, str], bool]
) -> dict[str, list[StoredRun]]:
    return {name: runs for name in names if (runs := [run for g in groups if has(g, name) for run in g.runs])}


def _require_comparable(
    groups: list[Group], domains: list[str], boxless: list[str], max_drop: Mapping[str, float]
) -> None:
    """A limit must be one that every run can be held to: a run with no score would pass it unseen."""
    baseline, *others = groups
    if needed := [name for name in boxless if name in max_drop or not domains]:
        raise UserError(
            f'The labels of {needed[0]} have no boxes, so nothing can be compared there. Label its objects.'
        )
    if not any(baseline.scored(name) and other.scored(name) for name in domains for other in others):
        raise UserError(f'No run has scores for a domain of the baseline, {baseline.name}. Give another baseline.')
    for name, points in max_drop.items():
        if name not in domains:
            raise UserError(f"--max-drop names '{name}', and the scored domains are: {', '.join(domains)}.")
        if lacking := [group.name for group in groups if not group.scored(name)]:
            raise UserError(f'--max-drop cannot be checked: {lacking[0]} has no scores for {name}. Leave that run out.')
        if not points >= 0:
            raise UserError(f'--max-drop takes the points that {name} may lose, which cannot be {points}.')
