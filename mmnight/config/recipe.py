"""A recipe: a config file under its preset and the user's flags."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mmnight.config.expand import RECIPE_KEYS, expand, uses_targets
from mmnight.config.files import SHIPPED, locate, read_config
from mmnight.config.merging import Dict, merged, with_options
from mmnight.config.pixels import follow_backbone_weights
from mmnight.config.presets import apply_preset
from mmnight.datasets.readers.bdd import TIMES_OF_DAY
from mmnight.errors import UserError, suggestion

# Plain keys that a config need not have, and that an option may add.
_OPTIONAL_KEYS = (
    *('activation_checkpointing', 'compile', 'custom_hooks', 'efficient_conv_bn_eval', 'experiment_name'),
    *('param_scheduler', 'test_dataloader', 'val_evaluator', 'work_dir'),
)
_CLOSED_SECTIONS = {
    'pipeline': ('size', 'flip', 'shift'),
    'fourier': ('betas', 'prob'),
    'schedule': ('warmup', 'decay'),
}
_NAMED_TARGET = re.compile(r'(?:([\w-]+)=)?(.+)', re.DOTALL)


@dataclass(frozen=True)
class Flags:
    """What the command line may change in a config. Each target is PATH or NAME=PATH."""

    source: str | Path | None = None
    targets: Sequence[str | Path] = ()
    preset: str | None = None
    seed: int | None = None
    precision: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Recipe:
    path: Path
    flags: Flags
    values: Dict

    @classmethod
    def load(cls, config: str | Path, flags: Flags, inherited: Mapping[str, Any] | None = None) -> 'Recipe':
        """Each of these overrides the one before: the file, the preset, `inherited`, the options, the flags."""
        path = locate(config)
        values = read_config(path)
        if values.get('runner_type') != 'DomainRunner':
            raise UserError(
                f'{path} is not an mmnight config. Inherit from one in {SHIPPED}, or use the parts of '
                'mmnight.plugin under the stock runner.'
            )
        if 'source' not in values and (flags.source or flags.targets or flags.preset):
            raise UserError(f'{path} is already resolved: give --source, --target and --preset to its original.')
        if flags.preset:
            values = apply_preset(values, flags.preset)
        values = merged(values, inherited or {})
        _check_options(values, flags.options)
        values = with_options(values, {key: value for key, value in flags.options.items() if not _indexes_list(key)})
        values = _with_flags(values, flags)
        values['model'] = follow_backbone_weights(values['model'])
        _check_sections(values)
        return cls(path, flags, values)

    @property
    def is_resolved(self) -> bool:
        """True of the `config.py` in a run's folder, which is plain already."""
        return 'source' not in self.values

    @property
    def run_name(self) -> str:
        seed = None if self.flags.seed is None else f'seed{self.flags.seed}'
        return '-'.join(filter(None, [self.path.stem, self.flags.preset, seed]))

    def parent(self) -> 'Recipe | None':
        """The recipe that this one starts from, with what it inherits and what `parent` sets in it."""
        if not self.values.get('start_from'):
            return None
        path, own = locate(self.values['start_from'], beside=self.path.parent), self.values
        inherited = dict(
            source=dict(own['source'], _delete_=True),
            randomness=own['randomness'],
            log_level=own['log_level'],
            optim_wrapper=dict(precision=own['optim_wrapper']['precision']),
            model=dict(backbone=dict(init_cfg=own['model']['backbone'].get('init_cfg'))),
        )
        flags = Flags(preset=self.flags.preset, seed=self.flags.seed, options=own['parent'])
        parent = Recipe.load(path, flags, inherited)
        if uses_targets(parent.values):
            return replace(parent, values=dict(parent.values, targets=own['targets']))
        return parent

    def resolve(self, classes: Sequence[str]) -> Dict:
        """The plain MMEngine config."""
        config = self.values if self.is_resolved else expand(self.values, classes)
        return with_options(config, {key: value for key, value in self.flags.options.items() if _indexes_list(key)})


def _indexes_list(key: str) -> bool:
    """Such an option must wait until the lists have been made."""
    return not key.startswith(RECIPE_KEYS) and any(part.isdigit() for part in key.split('.'))


def _with_flags(values: Dict, flags: Flags) -> Dict:
    if flags.seed is not None and not 0 <= flags.seed < 2**32:
        raise UserError(f'The seed must be from 0 to {2**32 - 1}.')
    given = {
        'source.path': flags.source and str(flags.source),
        'randomness.seed': flags.seed,
        'optim_wrapper.precision': flags.precision,
    }
    values = with_options(values, {key: value for key, value in given.items() if value is not None})
    if flags.targets:
        targets = dict(_target(str(target), values['targets']) for target in flags.targets)
        if len(targets) < len(flags.targets):
            raise UserError('Give each target its own name: --target NAME=PATH.')
        values['targets'] = targets
    return values


def _target(argument: str, configured: Dict) -> tuple[str, Dict]:
    """A target keeps the config's filters, unless its name is itself one of BDD100K's named splits."""
    match = _NAMED_TARGET.fullmatch(argument)
    if match is None:
        raise UserError('--target needs a path.')
    default = next(iter(configured), 'target')
    name = match[1] or default
    fields = dict(configured.get(name) or configured.get(default) or {}, path=match[2])
    if name in TIMES_OF_DAY and name not in configured:
        fields = merged(fields, dict(bdd=dict(timeofday=name)))
    return name, fields


def _check_options(values: Dict, options: Mapping[str, Any]) -> None:
    known = [*values, *_OPTIONAL_KEYS]
    for key in options:
        if (first := key.partition('.')[0]) not in known:
            raise UserError(f"This config has no key '{first}'.{suggestion(first, known)}")


def _check_sections(values: Dict) -> None:
    for section, known in _CLOSED_SECTIONS.items():
        for key in values.get(section, ()):
            if key not in known:
                raise UserError(f"'{section}' has no key '{key}'. Its keys are: {', '.join(known)}.")
