"""Scaling any recipe down, while keeping its method and the ratios between its rates."""

from mmnight.config.files import SHIPPED, read_config
from mmnight.config.merging import Dict, merged
from mmnight.errors import UserError


def apply_preset(recipe: Dict, name: str) -> Dict:
    """Lay `presets/<family>_<name>.py` over a recipe.

    Its `scale` multiplies iterations, rates and betas, and its `optimizer` replaces the kind of every
    optimiser. The rest is merged, its `contrastive` only into a recipe that has one.
    """
    family = recipe['family']
    files = {path.stem.removeprefix(f'{family}_'): path for path in sorted(SHIPPED.glob(f'presets/{family}_*.py'))}
    if name not in files:
        raise UserError(f"There is no preset '{name}' for the family '{family}'. Choose from: {', '.join(files)}.")
    overlay = read_config(files[name])
    scale, optimizer = overlay.pop('scale'), overlay.pop('optimizer')
    if 'contrastive' not in recipe:
        del overlay['contrastive']
    recipe = merged(recipe, overlay)

    share = scale['after_burn_in' if recipe['start_from'] else 'burn_in']
    for section, key in (('train_cfg', 'max_iters'), ('train_cfg', 'val_interval'), ('schedule', 'warmup')):
        if recipe[section][key]:
            recipe[section][key] = max(2, round(recipe[section][key] * share))
    for section in {'optim_wrapper', 'contrastive'} & recipe.keys():
        recipe[section]['optimizer'] = dict(optimizer, lr=recipe[section]['optimizer']['lr'] * scale['rates'])
    betas = recipe['fourier']['betas']
    recipe['fourier']['betas'] = tuple(min(1, beta * scale['betas']) for beta in betas)
    return recipe
