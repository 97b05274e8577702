"""Finding the drafts that a domain's labels may have started from: in `sample`'s file, or in the runs' detections."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from mmnight.datasets.readers import split_format
from mmnight.datasets.records import Records
from mmnight.errors import UserError
from mmnight.evaluation.drafts import DRAFTS_FILE, as_drafts, pooled, read_drafts
from mmnight.evaluation.evidence import confident_detections
from mmnight.evaluation.lineage import Group, group_runs
from mmnight.evaluation.stored_runs import StoredRun


def possible_drafts(
    groups: Sequence[Group], name: str, frames: Mapping[str, Records], source: str, path: str | None, late: bool
) -> Iterator[Records]:
    """There are none for a data set's own validation split.

    Args:
        frames: The labels of each domain.
        path: Where the labels of the domain `name` are, if not where the runs say.
        late: Whether they were given to the report as `--target-val`.
    """
    runs = [run for group in groups if group.scored(name) for run in group.runs]
    domains = [run.domains[name] for run in runs if name in run.domains]
    folders = dict.fromkeys(filter(None, [path, *(domain.val or domain.path for domain in domains)]))
    files = [file for folder in folders if (file := Path(split_format(folder)[1], DRAFTS_FILE)).is_file()]
    yield from (drafts for file in files if (drafts := read_drafts(file, frames[name])) is not None)
    if not (late or files or any(domain.val for domain in domains)) or source not in frames:
        return
    pairs = [*((runs[0], run) for run in runs[1:]), *((start, run) for run in runs if (start := _start_of(run)))]
    for pair in {(first.path, second.path): (first, second) for first, second in pairs}.values():
        if all(run.scored(source) and run.predictions(name).is_file() for run in pair):
            with suppress(UserError):  # a parent run may have been scored on other frames
                first, second = (confident_detections(run, name, source, frames) for run in pair)
                yield as_drafts(frames[name], pooled(frames[name], second, first))
                yield as_drafts(frames[name], pooled(frames[name], first, second))


def _start_of(run: StoredRun) -> StoredRun | None:
    with suppress(UserError):
        return group_runs([run])[0].runs[0]
    return None
