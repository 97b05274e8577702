"""How stored runs are related: which differ only in seed, and what each started from."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mmnight.errors import UserError
from mmnight.evaluation.stored_runs import StoredRun, holds_scores, read_metrics
from mmnight.quoting import path_argument, shell_command
from mmnight.storage import digest, file_digest

_SEED_IN_NAME = re.compile(r'-seed\d+')


@dataclass(frozen=True)
class Group:
    """One run, or several that differ only in seed."""

    name: str
    runs: tuple[StoredRun, ...]  # in the order of their seeds
    seeds: tuple[int | None, ...]

    def scored(self, domain: str) -> bool:
        return all(run.scored(domain) for run in self.runs)

    def saw(self, domain: str) -> bool:
        return all(run.saw(domain) for run in self.runs)


def group_runs(runs: Sequence[StoredRun]) -> list[Group]:
    """The first run's group is first, as the baseline. A lone group gets its starting weights as a baseline."""
    found: list[tuple[Any, list[StoredRun]]] = []
    for run in runs:
        recipe = _recipe(run)
        for other, members in found:
            if run.identity and other == recipe and run.seed not in [member.seed for member in members]:
                members.append(run)
                break
        else:
            found.append((recipe, [run]))

    names = Counter(members[0].name for _, members in found)
    groups = [_group(members, by_path=names[members[0].name] > 1) for _, members in found]
    return groups if len(groups) > 1 else [_starting_weights(groups[0]), *groups]


def ancestry(run: StoredRun) -> list[StoredRun]:
    """The runs that led to this one and are still there, first to last, and then itself."""
    chain = [run]
    while (parent := _parent(chain[0])) and _led_to(parent, chain[0]):
        chain.insert(0, parent)
    return chain


def _led_to(parent: StoredRun, child: StoredRun) -> bool:
    """False if it has been made longer, or trained anew, since."""
    started_from, weights = (child.identity or {}).get('starting weights'), parent.path / 'model.pth'
    return started_from == digest(parent.identity) or (weights.is_file() and started_from == file_digest(weights))


def _group(runs: list[StoredRun], by_path: bool) -> Group:
    name = str(runs[0].path) if by_path else runs[0].name
    if len(runs) > 1:
        name = f'{_SEED_IN_NAME.sub("", name)} ({len(runs)} seeds)'
    runs = sorted(runs, key=lambda run: run.seed or 0)
    return Group(name, tuple(runs), tuple(run.seed for run in runs))


def _recipe(run: StoredRun, descendants: tuple[Path, ...] = ()) -> Any:
    """What is equal for runs that differ only in seed.

    In a chain each seed has its own starting weights, so there the parent's recipe, or its name, stands for them.
    """
    if run.identity is None:
        return None
    recipe = dict(run.identity, randomness=dict(run.identity['randomness'], seed=None))
    if checkpoint := run.config['load_from']:
        recipe['starting weights'] = _SEED_IN_NAME.sub('', checkpoint)
        if (parent := _parent(run)) and parent.identity and parent.path.resolve() not in descendants:
            recipe['starting weights'] = _recipe(parent, (*descendants, run.path.resolve()))
    return recipe, [(name, domain.stand_ins) for name, domain in run.domains.items()]


def _starting_weights(group: Group) -> Group:
    return Group('starting weights', tuple(map(_start, group.runs)), group.seeds)


def _start(run: StoredRun) -> StoredRun:
    if ((folder := run.path / 'start') / 'metrics.json').is_file():
        return replace(run, path=folder, metrics=read_metrics(folder), identity=None)
    if (parent := _parent(run)) is None:
        raise UserError(
            f'{run.path} has no scores of weights that it started from, so there is nothing to compare it with. '
            f'Give a baseline run first: mmnight report BASELINE {shell_command([path_argument(run.path)])}'
        )
    return parent


def _parent(run: StoredRun) -> StoredRun | None:
    """The run whose last weights this one was trained from. Runs that were siblings have most likely moved together."""
    checkpoint = Path(run.config['load_from'] or '').expanduser()
    if run.identity is None or checkpoint.name != 'model.pth':
        return None
    named, here = checkpoint.parent, run.path.resolve()
    sibling = here.parent / named.name
    places = (sibling, named) if named.parent == Path(run.config['work_dir']).parent else (named, sibling)
    return next((StoredRun.open(place) for place in places if holds_scores(place) and place.resolve() != here), None)
