"""`mmnight report`."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from mmnight.errors import UserError
from mmnight.evaluation.comparison import compare
from mmnight.evaluation.findings import Findings, check_drops
from mmnight.evaluation.lineage import Group, group_runs
from mmnight.evaluation.protocols import domains_of, find_labels, moved_paths, require_one_protocol
from mmnight.evaluation.stored_runs import StoredRun
from mmnight.storage import write_bytes
from mmnight.visualization.report.documents import is_report, to_html, to_markdown

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Report:
    findings: Findings
    html: Path
    markdown: Path


def report(
    runs: Sequence[str | Path],
    *,
    out: str | Path = 'report.html',
    source: str | Path | None = None,
    targets: Sequence[str | Path] = (),
    max_drop: Mapping[str, float] | None = None,
) -> Report:
    """Compare finished runs with the first, or one run with the weights that it started from.

    Args:
        runs: Work dirs of `train` or `test`. Those that differ only in seed count as one.
        out: The HTML file. The tables also go beside it, as Markdown.
        source: Where the source's data set is now, if it has moved.
        targets: The same for targets, each as `PATH` or `NAME=PATH`.
        max_drop: By domain, the points of AP that a run may lose. See `findings.passed`.
    """
    if isinstance(runs, str | Path) or not runs:
        raise UserError('Give a list of one or more work dirs.')
    html, markdown = _free_paths(Path(out).expanduser())
    groups = group_runs([StoredRun.open(Path(run).expanduser()) for run in runs])
    findings = _find(groups, source, targets, max_drop or {})
    write_bytes(html, to_html(findings).encode(errors='backslashreplace'))
    write_bytes(markdown, to_markdown(findings).encode())
    return Report(findings, html, markdown)


def _free_paths(html: Path) -> tuple[Path, Path]:
    if html.suffix != '.html':
        raise UserError(f'--out needs the name of an .html file, not {html}.')
    paths = html, html.with_suffix('.md')
    for path in paths:
        if path.exists() and not is_report(path):
            raise UserError(f'{path} exists and is not a report by mmnight. Give another --out.')
    return paths


def _find(
    groups: list[Group], source: str | Path | None, targets: Sequence[str | Path], max_drop: Mapping[str, float]
) -> Findings:
    runs = [run for group in groups for run in group.runs]
    names = domains_of(runs)
    scored = {name: own for name in names if (own := [r for g in groups if g.scored(name) for r in g.runs])}
    for name, own in scored.items():
        require_one_protocol(own, name)
    _require_comparable(groups, list(scored), max_drop)
    paths = moved_paths(runs, source, targets)
    labels = {name: find_labels(own, name, paths.get(name)) for name, own in scored.items()}

    domains = {}
    for name, truth in labels.items():
        log.info('Resampling %s: %d images', name, len(truth))
        domains[name] = compare(groups, name, truth)
    unlabelled = [name for name in names if name not in scored]
    return Findings(groups, names[0], domains, unlabelled, list(check_drops(domains.values(), max_drop)))


def _require_comparable(groups: list[Group], domains: list[str], max_drop: Mapping[str, float]) -> None:
    """A limit must be one that every run can be held to: a run with no score would pass it unseen."""
    baseline, *others = groups
    if not any(baseline.scored(name) and other.scored(name) for name in domains for other in others):
        raise UserError(f'No run has scores for a domain of the baseline, {baseline.name}. Give another baseline.')
    for name, points in max_drop.items():
        if name not in domains:
            raise UserError(f"--max-drop names '{name}', and the scored domains are: {', '.join(domains)}.")
        if lacking := [group.name for group in groups if not group.scored(name)]:
            raise UserError(f'--max-drop cannot be checked: {lacking[0]} has no scores for {name}. Leave that run out.')
        if not points >= 0:
            raise UserError(f'--max-drop takes the points that {name} may lose, which cannot be {points}.')
