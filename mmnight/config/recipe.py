"""A recipe: a config file under its preset and the user's flags."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mmnight.config.expand import expand, method_steps, uses_targets
from mmnight.config.files import SHIPPED, locate, read_config
from mmnight.config.flags import Flags, with_flags
from mmnight.config.merging import Dict, merged, nested_dicts, with_options
from mmnight.config.own_model import with_own_model
from mmnight.config.pixels import follow_backbone_weights
from mmnight.config.presets import apply_preset
from mmnight.config.schema import RECIPE_KEYS, check_recipe
from mmnight.config.spelling import check_options, check_sections, check_target_names
from mmnight.errors import UserError

_BEFORE_RESOLVING = ('source', 'targets', 'classes', 'preset', 'model', 'target_val', 'iters')
_SETTING_THE_RATE = ('rate_share', 'train_dataloader.batch_size')


@dataclass(frozen=True)
class Recipe:
    path: Path
    flags: Flags
    values: Dict
    targets_in_file: tuple[str, ...]

    @classmethod
    def load(cls, config: str | Path, flags: Flags, inherited: Mapping[str, Any] | None = None) -> 'Recipe':
        """Each overrides the one before: the file, the preset, `--model`, `inherited`, the options, the flags."""
        path = locate(config)
        values = written = read_config(path)
        if values.get('runner_type') != 'DomainRunner':
            raise UserError(
                f'{path} is not an mmnight config. Inherit from one in {SHIPPED}, or use the parts of '
                'mmnight.plugin under the stock runner.'
            )
        if 'source' not in values and any(getattr(flags, name) for name in _BEFORE_RESOLVING):
            raise UserError(f'{path} is already resolved: give the data, the model and the scale to its original.')
        if not (values.get('model') or flags.model):
            raise UserError(f'{path.stem} has no detector of its own. Give yours, with --model CONFIG and its weights.')
        check_sections(values)
        if flags.preset:
            check_recipe(values)
            values = apply_preset(values, flags.preset)
        if flags.model:
            early = {key: value for key, value in flags.options.items() if key in _SETTING_THE_RATE}
            check_recipe(values := with_options(values, early))
            values = with_own_model(values, Path(flags.model).expanduser(), scaled_down=bool(flags.preset))
        values = merged(values, inherited or {})
        check_options(values, flags.options)
        check_target_names(values, flags.options, list(map(str, flags.targets)))
        values = with_options(values, {key: value for key, value in flags.options.items() if not _indexes_list(key)})
        if 'source' in values:
            check_recipe(values)
        values = with_flags(values, flags)
        values['model'] = follow_backbone_weights(values['model'])
        return cls(path, flags, values, tuple(written.get('targets', ())))

    @property
    def is_resolved(self) -> bool:
        """True of the `config.py` in a run's folder, which is plain already."""
        return 'source' not in self.values

    @property
    def run_name(self) -> str:
        return self.flags.run_name(self.path)

    def parent(self) -> 'Recipe | None':
        """The recipe that this one starts from, with what it inherits and what `parent` sets in it.

        If it trains on a target it inherits the targets, but not those that this file adds to the parent's.
        """
        if not self.values.get('start_from'):
            return None
        path, own = locate(self.values['start_from'], beside=self.path.parent), self.values
        inherited = dict(
            source=dict(own['source'], _delete_=True),
            randomness=own['randomness'],
            log_level=own['log_level'],
            optim_wrapper=dict(precision=own['optim_wrapper']['precision']),
            model=dict(
                init_cfg=own['model'].get('init_cfg'), backbone=dict(init_cfg=own['model']['backbone'].get('init_cfg'))
            ),
        )
        seed = None if 'randomness' in own['parent'] else self.flags.seed
        flags = Flags(preset=self.flags.preset, seed=seed, options=own['parent'], accumulate=self.flags.accumulate)
        parent = Recipe.load(path, flags, inherited)
        added = set(self.targets_in_file) - set(parent.targets_in_file)
        if len(added) == len(self.targets_in_file):
            added = set()  # it replaces them
        targets = {name: fields for name, fields in own['targets'].items() if name not in added}
        if targets and uses_targets(parent.values):
            return replace(parent, values=dict(parent.values, targets=targets))
        return parent

    def resolve(self, heads: Mapping[str, Sequence[str]]) -> Dict:
        """The plain MMEngine config, for heads with these classes."""
        config = self.values if self.is_resolved else expand(self.values, heads)
        config = with_options(config, {key: value for key, value in self.flags.options.items() if _indexes_list(key)})
        kept = [step.get('type') for step in nested_dicts(config['train_dataloader']['dataset']['pipeline'])]
        if lost := [step for step in (() if self.is_resolved else method_steps(self.values)) if step not in kept]:
            raise UserError(
                f'Your train_dataloader.dataset.pipeline replaces the one that has {lost[0]}, which would never run. '
                'Remove it, and put your own steps in pipeline.transforms, which adds them to ours.'
            )
        return config


def _indexes_list(key: str) -> bool:
    """Such an option must wait until the lists have been made."""
    return key.partition('.')[0] not in RECIPE_KEYS and any(part.isdigit() for part in key.split('.'))
