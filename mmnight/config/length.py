"""Making a recipe's run shorter or longer, with every part of its schedule in proportion."""

import math
from collections.abc import Mapping
from typing import Any

from mmnight.config.domains import chosen, domain
from mmnight.config.merging import Dict, merged, nested_dicts, with_options
from mmnight.datasets.domains import Domain
from mmnight.errors import UserError

_ITERATION_KEYS = ('max_iters', 'val_interval', 'warmup', 'half_cycle', 'end_iter', 'window', 'memory')
_SCHEDULED_HOOKS = ('SelfTrainingHook', 'GradualUnfreezeHook')


def schedule_of(recipe: Dict) -> list[Any]:
    """The sections that count iterations."""
    return [recipe['train_cfg'], recipe['schedule'], recipe.get('stages'), recipe.get('self_training')]


def scale_counts(sections: list[Any], share: float, least: int) -> None:
    """Multiply each count of iterations in them, in place."""
    for part in nested_dicts(sections):
        for key in filter(part.get, _ITERATION_KEYS):
            part[key] = max(least, round(part[key] * share))


def with_iters(recipe: Dict, iters: int, options: Mapping[str, Any]) -> Dict:
    """`--iters`. A count that the user's `options` set stays as it was given."""
    if clash := {'train_cfg.max_iters', 'train_cfg.max_epochs'} & options.keys():
        raise UserError(f"--iters and {min(clash)} both set the run's length. Give one of them.")
    if recipe.get('param_scheduler'):
        raise UserError('--iters cannot scale your own param_scheduler. Use the key `schedule`, or set its lengths.')
    recipe = merged(recipe, {})
    loop = recipe['train_cfg']
    epoch = loop.get('epoch_iters') or (_epoch_iters(recipe) if loop['max_iters'] is None else None)
    length = loop.get('max_epochs', 0) * (epoch or 0) if loop['max_iters'] is None else loop['max_iters']
    if length == 0:
        raise UserError('--iters has no schedule to scale, since this config does not train.')
    hooks = [hook for hook in recipe.get('custom_hooks', ()) if hook.get('type') in _SCHEDULED_HOOKS]
    scale_counts([*schedule_of(recipe), hooks], iters / length, least=1)
    loop |= dict(max_iters=iters) | (dict(epoch_iters=max(1, epoch * iters // length)) if epoch else {})
    counts = (
        key for key in options if key.rpartition('.')[2] in _ITERATION_KEYS and key.partition('.')[0] != 'custom_hooks'
    )
    return with_options(recipe, {key: options[key] for key in counts})


def _epoch_iters(recipe: Dict) -> int:
    trained = (Domain.parse(domain(recipe, name, 'train')) for name in chosen(recipe, 'train_on'))
    frames = sum(len(each.require_frames(labelled=True)) for each in trained)
    return math.ceil(frames / recipe['train_dataloader']['batch_size'])
