"""Making sure that runs were scored on the same labels, and finding those labels again."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from mmnight.datasets.builder import RecordsBuilder, with_paths
from mmnight.datasets.domains import Domain
from mmnight.datasets.frames import load_frames
from mmnight.datasets.records import Records
from mmnight.datasets.summary import read_sizes, wrong_size
from mmnight.errors import UserError
from mmnight.evaluation.pictures import require_same_pictures
from mmnight.evaluation.stored_runs import StoredRun


def domains_of(runs: Sequence[StoredRun]) -> list[str]:
    """The source's name, then each target's."""
    fullest_first = sorted(runs, key=lambda run: -len(run.domains))
    return list(dict.fromkeys(name for run in fullest_first for name in run.domains))


def require_one_protocol(runs: Sequence[StoredRun], domain: str) -> None:
    """All the runs have predictions for the domain."""
    first, *others = runs
    for other in others:
        ours, theirs = first.metrics[domain], other.metrics[domain]
        if ours['protocol'] != theirs['protocol']:
            one, two = (
                dict(scores['protocol'], images=scores['images'], classes=', '.join(scores['per_class']))
                for scores in (ours, theirs)
            )
            changes = '; '.join(f'{key}: {one[key]} against {two.get(key)}' for key in one if one[key] != two.get(key))
            raise UserError(
                f'{first.path} and {other.path} cannot be compared: their protocols for {domain} differ ({changes}). '
                'Score both on the same data with `mmnight test`, and report on those folders.'
            )


def moved_paths(runs: Sequence[StoredRun], source: str | Path | None, targets: Sequence[str | Path]) -> dict[str, str]:
    """Where `--source` and `--target` put each domain. A target with no name is the last."""
    names = domains_of(runs)
    within = [name for run in runs for name, domain in run.domains.items() if domain.within_source]
    paths = dict.fromkeys([names[0], *within], str(source)) if source else {}
    for target in map(str, targets):
        name, equals, path = target.partition('=')
        paths |= {name: path} if equals and name in names else {names[-1]: target}
    return paths


def find_labels(runs: Sequence[StoredRun], name: str, path: str | None) -> Records:
    """The very labels that the runs were scored on: at `path`, or else wherever one of the runs says."""
    faults = []
    for run in runs:
        domain = replace(run.domains[name], stand_ins=None)
        try:
            truth = _scored_labels(run, replace(domain, path=path, within_source=False, val=None) if path else domain)
        except UserError as fault:
            faults.append(fault)
        else:
            for each in runs:
                require_same_pictures(each.path, name, truth)
            return truth
    flag = '--source PATH' if runs[0].domains[name].within_source else f'--source PATH or --target {name}=PATH'
    raise UserError(f'{faults[0]} The report needs the data that {name} was scored on. Give it with {flag}.')


def find_held_out(runs: Sequence[StoredRun], name: str, path: str | None) -> Records:
    """The unlabelled frames that every run saw. Any that are no longer in the data have no path."""
    run, *others = runs
    sizes = run.held_out(name)
    for theirs in (other.held_out(name) for other in others):
        sizes = {frame: size for frame, size in sizes.items() if theirs.get(frame) == size}
    if not sizes or any(
        other.metrics[name]['per_class'].keys() != run.metrics[name]['per_class'].keys() for other in others
    ):
        require_one_protocol(runs, name)
    domain, files = run.domains[name].whole(), {}
    with suppress(UserError):
        frames = (replace(domain, path=path) if path else domain).frames()
        files = dict(zip(frames.names.tolist(), frames.paths.tolist(), strict=True))
    builder = RecordsBuilder(None, run.metrics[name]['per_class'])
    for frame, size in sizes.items():
        builder.add_image(frame, size)
    held_out = with_paths(builder.build(), [files.get(frame, '') for frame in sizes])
    for each in runs:
        require_same_pictures(each.path, name, held_out)
    if (resized := held_out.names[wrong_size(held_out, read_sizes(held_out))]).size:
        raise UserError(
            f'{resized[0]} has another size than when {run.path} saw it. Restore it, or run `mmnight test`.'
        )
    return held_out


def _scored_labels(run: StoredRun, domain: Domain) -> Records:
    scores = run.metrics[domain.name]
    truth, _ = load_frames(domain, {'classes': list(scores['per_class'])})
    if truth.label_hash() != scores['protocol']['labels']:
        found = 'other labels' if len(truth) == scores['images'] else f'{len(truth)} images, not {scores["images"]}'
        raise UserError(f'{domain.path} is not as {run.path} found it: it has {found}.')
    return truth
