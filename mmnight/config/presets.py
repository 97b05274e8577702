"""Scaling any recipe down, while keeping its method and the ratios between its rates."""

import numpy as np

from mmnight.config.files import SHIPPED, read_config
from mmnight.config.length import scale_counts, schedule_of
from mmnight.config.merging import Dict, merged
from mmnight.config.optimisation import stages_of
from mmnight.errors import UserError

_CYCLE = 4000  # iterations, as in _base_/cyclical.py


def apply_preset(recipe: Dict, name: str) -> Dict:
    """Lay `presets/<family>_<name>.py` over a recipe.

    Its `scale` shortens the schedule and multiplies rates and betas, and its `optimizer` replaces the kind of
    every optimiser. The rest is merged, a method's section only into a recipe that has it.
    """
    family = recipe['family']
    files = {path.stem.removeprefix(f'{family}_'): path for path in sorted(SHIPPED.glob(f'presets/{family}_*.py'))}
    if name not in files:
        raise UserError(f"There is no preset '{name}' for the family '{family}'. Choose from: {', '.join(files)}.")
    overlay = read_config(files[name])
    scale, optimizer = overlay.pop('scale'), overlay.pop('optimizer')
    for method in {'contrastive', 'self_training'} - recipe.keys():
        overlay.pop(method, None)
    recipe = merged(recipe, overlay)

    _shorten(recipe, scale)
    _scale_rates(recipe, _rate_factor(recipe, scale), optimizer)
    if 'fourier' in recipe:
        recipe['fourier']['betas'] = tuple(
            np.minimum(1, np.ravel(recipe['fourier']['betas']) * scale['betas']).tolist()
        )
    return recipe


def _shorten(recipe: Dict, scale: Dict) -> None:
    """A run counted in epochs keeps their number. Each becomes a fixed length, and a cycle fits in it."""
    from_trained_weights = recipe['start_from'] or recipe['family'] == 'own'
    stage = 'after_burn_in' if from_trained_weights else 'burn_in'
    share = scale[stage]
    if recipe['train_cfg']['max_iters'] is None:
        recipe['train_cfg']['epoch_iters'] = scale['epoch_iters'][stage]
        share = scale['epoch_iters'][stage] / _CYCLE
    scale_counts(schedule_of(recipe), share, least=2)


def _rate_factor(recipe: Dict, scale: Dict) -> float:
    if not recipe['schedule']['half_cycle']:
        return scale['rates']
    paths = [path for stage in stages_of(recipe) for path in stage['train']] or ['backbone']
    at_full_rate = 'backbone' in {p.partition('.')[0] for p in paths} and 'backbone' not in recipe.get('rates', {})
    return scale['cyclical_rates']['with_backbone' if at_full_rate else 'without']


def _scale_rates(recipe: Dict, factor: float, optimizer: Dict) -> None:
    for section in {'optim_wrapper', 'contrastive'} & recipe.keys():
        recipe[section]['optimizer'] = dict(optimizer, lr=recipe[section]['optimizer']['lr'] * factor)
    if recipe['schedule']['max_lr']:
        recipe['schedule']['max_lr'] *= factor
    for name, cycle in recipe.get('rates', {}).items():
        recipe['rates'][name] = tuple(rate * factor for rate in cycle)
