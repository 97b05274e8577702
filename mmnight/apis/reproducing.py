"""`mmnight reproduce`."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmnight import apis
from mmnight.config.flags import Flags
from mmnight.config.tables import Row, Table, locate_table, read_table
from mmnight.datasets.readers import reading_once
from mmnight.datasets.rides import Half
from mmnight.errors import UserError
from mmnight.evaluation.lineage import Group
from mmnight.evaluation.protocols import moved_paths
from mmnight.evaluation.stored_runs import StoredRun, holds_scores
from mmnight.evaluation.tabulation import tabulate, trade_off
from mmnight.storage import new_file, write_bytes
from mmnight.visualization.report.documents import markdown_table
from mmnight.visualization.report.plots import strategies

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    config: str
    seed: int
    work_dir: Path


@dataclass(frozen=True)
class Reproduction:
    markdown: str | None  # the table, of the runs that are finished; None after a dry run
    jobs: list[Job]  # what a dry run found unfinished


def reproduce(
    table: str | Path,
    *,
    source: str | Path | None = None,
    targets: Sequence[str | Path] = (),
    classes: str | Path | None = None,
    preset: str | None = None,
    precision: str | None = None,
    cfg_options: Mapping[str, Any] | None = None,
    work_dir: str | Path = 'work_dirs',
    rides: Half | None = None,
    plot: str | Path | None = None,
    train: bool = True,
    dry_run: bool = False,
) -> Reproduction:
    """Train each run of a table that is not finished, and tabulate them. The data arguments are `train`'s.

    Args:
        table: A YAML file, or the name of a shipped one.
        work_dir: The folder of all the runs.
        rides: Score a BDD100K target only on the rides with `even` numbers, or `odd` ones.
        plot: A new `.svg` file, for each row's AP50 on the target against its loss on the source, over all rides.
        train: If false, tabulate the finished runs that are what these arguments would train.
        dry_run: Check every run and list the unfinished ones, but train and tabulate nothing.
    """
    spec = read_table(path := locate_table(table))
    picture = new_file(plot, '.svg') if plot else None
    jobs = {row.config: _jobs(row, path.parent, Path(work_dir).expanduser(), preset) for row in spec.rows}
    flags: dict[str, Any] = dict(source=source, targets=targets, classes=classes, preset=preset, precision=precision)

    def finish(job: Job, dry_run: bool) -> bool:
        own: dict[str, Any] = dict(flags, seed=job.seed or None, work_dir=job.work_dir, cfg_options=cfg_options)
        return apis.train(job.config, resume=True, dry_run=dry_run, **own).metrics is not None

    def fits(job: Job) -> bool:
        if not holds_scores(job.work_dir):
            return False
        try:
            if finish(job, dry_run=True):
                return True
            reason = 'It is a shorter run.'
        except UserError as error:
            reason = str(error)
        log.warning('%s is left out of the table, since it is not known to be %s. %s', job.work_dir, job.config, reason)
        return False

    with reading_once():
        wanted = [job for row in spec.rows if train and row.train for job in jobs[row.config]]
        unfinished = [job for job in wanted if not finish(job, dry_run=True)]
        if dry_run:
            return Reproduction(None, unfinished)
        for job in unfinished:
            finish(job, dry_run=False)
        fitting = {name: [job for job in own if job in wanted or fits(job)] for name, own in jobs.items()}
        if not (groups := [_group(name, own) for name, own in fitting.items() if own]):
            raise UserError(f'{work_dir} holds no finished run of this table. Give the flags that its runs had.')
        paths = moved_paths([run for group in groups for run in group.runs], source, targets)
        columns = tabulate(groups, paths, spec.baseline, spec.oracle, spec.common, rides)
        if picture:
            write_bytes(picture, strategies(*trade_off(groups)))
        return Reproduction(_markdown(spec, columns), [])


def _jobs(row: Row, beside: Path, home: Path, preset: str | None) -> list[Job]:
    """Seed 0 has the folder of a run that was given no seed."""
    config = str(beside / row.config) if (beside / row.config).is_file() else row.config
    names = (Flags(preset=preset, seed=seed or None).run_name(config) for seed in range(row.seeds))
    return [Job(config, seed, home / name) for seed, name in enumerate(names)]


def _group(name: str, done: Sequence[Job]) -> Group:
    return Group(name, tuple(StoredRun.open(job.work_dir) for job in done), tuple(job.seed for job in done))


def _markdown(spec: Table, columns: Mapping[str, Mapping[str, str]]) -> str:
    rows = []
    for row in spec.rows:
        published = [*row.published, *[''] * (len(spec.published) - len(row.published))]
        measured = [column.get(row.config, '0' if heading == 'Seeds' else '') for heading, column in columns.items()]
        rows.append([row.config, *measured, *published])
    return markdown_table(['Config', *columns, *spec.published], rows)
