"""`mmnight report`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from mmnight.apis.findings import find
from mmnight.datasets.readers import reading_once
from mmnight.errors import UserError
from mmnight.evaluation.findings import Findings
from mmnight.evaluation.lineage import group_runs
from mmnight.evaluation.stored_runs import StoredRun
from mmnight.storage import write_bytes
from mmnight.visualization.report.documents import is_report, to_html, to_markdown


@dataclass(frozen=True)
class Report:
    findings: Findings
    html: Path
    markdown: Path


@reading_once()
def report(
    runs: Sequence[str | Path],
    *,
    out: str | Path = 'report.html',
    source: str | Path | None = None,
    targets: Sequence[str | Path] = (),
    target_val: str | Path | None = None,
    max_drop: Mapping[str, float] | None = None,
) -> Report:
    """Compare finished runs with the first, or one run with the weights that it started from.

    Args:
        runs: Work dirs of `train` or `test`. Those that differ only in seed count as one.
        out: The HTML file. The tables also go beside it, as Markdown.
        source: Where the source's data set is now, if it has moved.
        targets: The same for targets, each as `PATH` or `NAME=PATH`.
        target_val: Labels for frames that the runs held out, as corrected from `sample`'s drafts.
        max_drop: By domain, the points of AP that a run may lose. See `findings.passed`.
    """
    if isinstance(runs, str | Path) or not runs:
        raise UserError('Give a list of one or more work dirs.')
    html, markdown = _free_paths(Path(out).expanduser())
    groups = group_runs([StoredRun.open(Path(run).expanduser()) for run in runs])
    findings = find(groups, source, targets, target_val, max_drop)
    write_bytes(html, to_html(findings).encode())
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
