"""Catching the misspelt keys that nothing else would refuse."""

import re
from collections.abc import Collection, Mapping

from mmnight.config.merging import Dict
from mmnight.config.schema import RECIPE_KEYS
from mmnight.errors import UserError, suggestion

# Plain keys that a config need not have.
_OPTIONAL_KEYS = (
    *('activation_checkpointing', 'compile', 'custom_hooks', 'efficient_conv_bn_eval', 'experiment_name'),
    *(
        'adapters',
        'class_order',
        'find_unused_parameters',
        'forget',
        'param_scheduler',
        'test_dataloader',
        'val_evaluator',
        'work_dir',
    ),
)
# MMEngine and MMDetection read these dicts key by key, and pass over any that they do not know.
_OPEN_DICTS = re.compile(r'model\.(train|test)_cfg(\.rpn|\.rcnn|\.rpn_proposal)?|auto_scale_lr|env_cfg|default_hooks')


def check_sections(values: Dict) -> None:
    """A config file may hold any variable, but a dict called `contrastiv` is a mistake."""
    for key in sorted(values.keys() - set(RECIPE_KEYS)):
        if isinstance(values[key], Mapping) and (hint := suggestion(key, RECIPE_KEYS, cutoff=0.88)):
            raise UserError(f"The config sets '{key}', which nothing reads.{hint}")


def check_options(values: Dict, options: Collection[str]) -> None:
    for key in options:
        first, *rest = key.split('.')
        if first not in (known := [*values, *_OPTIONAL_KEYS]):
            raise UserError(f"This config has no key '{first}'.{suggestion(first, known)}")
        path, node = first, values.get(first)
        for part in rest:
            if not isinstance(node, Mapping):
                break
            if part not in node and _OPEN_DICTS.fullmatch(path) and (hint := suggestion(part, node, cutoff=0.8)):
                raise UserError(f"This config's {path} has no key '{part}'.{hint}")
            path, node = f'{path}.{part}', node.get(part)


def check_target_names(values: Dict, options: Collection[str], given: Collection[str]) -> None:
    """An option for a misspelt target would make a new one. `given` are the `--target` flags."""
    keys = [key.split('.') for key in options if key.startswith('targets.')]
    known = [*values.get('targets', ()), *(target.partition('=')[0] for target in given if '=' in target)]
    placed = {name for _, name, *rest in keys if rest[:1] in ([], ['path'], ['bdd'])}
    if name := min({name for _, name, *_ in keys} - {*known, *placed}, default=''):
        raise UserError(f"This config has no target '{name}'.{suggestion(name, known) or ' Give it a path.'}")
