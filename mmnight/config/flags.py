"""What the command line may change in a config."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mmnight.config.merging import Dict, merged, with_options
from mmnight.datasets.class_maps import read_class_map
from mmnight.datasets.readers.bdd import TIMES_OF_DAY
from mmnight.errors import UserError

_NAMED_TARGET = re.compile(r'(?:([\w-]+)=)?(.+)', re.DOTALL)


@dataclass(frozen=True, kw_only=True)
class Flags:
    source: str | Path | None = None
    targets: Sequence[str | Path] = ()  # each PATH or NAME=PATH; they replace the config's
    classes: str | Path | None = None  # a class map for the last target
    preset: str | None = None
    seed: int | None = None
    precision: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    accumulate: int | None = None
    iters: int | None = None  # the length that the whole schedule is scaled to
    model: str | Path | None = None  # an MMDetection config, whose detector replaces the recipe's
    target_val: str | Path | None = None  # a validation set for the last target

    def run_name(self, config: str | Path) -> str:
        seed = None if self.seed is None else f'seed{self.seed}'
        return '-'.join(filter(None, [Path(config).name.removesuffix('.py'), self.preset, seed]))


def with_flags(values: Dict, flags: Flags) -> Dict:
    """Apply the flags that name data, the seed, the precision and accumulation."""
    if flags.seed is not None and not 0 <= flags.seed < 2**32:
        raise UserError(f'The seed must be from 0 to {2**32 - 1}.')
    if flags.accumulate is not None and flags.accumulate < 1:
        raise UserError('--accumulate must be 1 or more.')
    if flags.iters is not None and flags.iters < 1:
        raise UserError('--iters must be 1 or more.')
    given = {
        'source.path': flags.source and str(flags.source),
        'train_cfg.accumulate': flags.accumulate,
        'randomness.seed': flags.seed,
        'optim_wrapper.precision': flags.precision,
    }
    values = with_options(values, {key: value for key, value in given.items() if value is not None})
    if flags.targets:
        values['targets'] = dict(_target(str(target), values['targets']) for target in flags.targets)
        if len(values['targets']) < len(flags.targets):
            raise UserError('Give each target its own name: --target NAME=PATH.')
    if flags.classes:
        _last_target(values, '--classes')['classes'] = read_class_map(flags.classes)
    if flags.target_val:
        _last_target(values, '--target-val')['val'] = str(flags.target_val)
    return values


def _last_target(values: Dict, flag: str) -> Dict:
    if not values['targets']:
        raise UserError(f'{flag} applies to a target, and this config has none.')
    return values['targets'][list(values['targets'])[-1]]


def _target(argument: str, configured: Dict) -> tuple[str, Dict]:
    """With no name it is the config's last target. With a new name it keeps only that one's filters and sampling,
    and if the name is one of BDD100K's named splits, it means that split.
    """
    match = _NAMED_TARGET.fullmatch(argument)
    if match is None:
        raise UserError('--target needs a path.')
    last = next(reversed(configured), 'target')
    name, path = match[1] or last, match[2]
    if name in configured:
        return name, dict(configured[name], path=path)
    filters = {key: value for key, value in configured.get(last, {}).items() if key in ('bdd', 'idd', 'sampling')}
    return name, merged(dict(filters, path=path), dict(bdd=dict(timeofday=name)) if name in TIMES_OF_DAY else {})
