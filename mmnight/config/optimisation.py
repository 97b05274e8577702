"""A recipe's `schedule`, `rates` and `stages`, as MMEngine's schedulers, constructor and hook."""

from mmnight.config.domains import has_domain_heads, learners
from mmnight.config.merging import Dict

_WARMUP_FACTOR = 0.00066667  # YOLOF's: 1 / 1500


def schedulers(recipe: Dict) -> list[Dict]:
    schedule, iters = recipe['schedule'], recipe['train_cfg']['max_iters']
    length = recipe['train_cfg'].get('max_epochs') if iters is None else iters
    if length == 0 or recipe.get('contrastive', {}).get('update') == 'average':
        return []  # there is no detection step
    warmup, steps = schedule['warmup'], []
    if warmup > 1:
        steps.append(dict(type='LinearLR', start_factor=_WARMUP_FACTOR, end=warmup))
    if schedule['decay'] and (iters is None or iters > warmup + 1):
        steps.append(dict(type='PolyLR', power=1, eta_min=0, begin=warmup) | (dict(end=iters + 1) if iters else {}))
    if schedule['half_cycle']:
        peaks = {path: peak for path, (_, peak) in _rates(recipe).items()}
        peaks |= dict(default=schedule['max_lr']) if schedule['max_lr'] else {}
        steps.append(dict(type='TriangularLR', max_lr=peaks, half_cycle=schedule['half_cycle']))
    return [dict(step, by_epoch=False) for step in steps]


def per_layer_rates(recipe: Dict) -> Dict:
    """What `rates` adds to `optim_wrapper`."""
    if 'rates' not in recipe:
        return {}
    rates = {path: rate for path, (rate, _) in _rates(recipe).items()}
    return dict(constructor='PerLayerLRConstructor', paramwise_cfg=dict(rates=rates))


def unfreeze_hooks(recipe: Dict) -> list[Dict]:
    stages = [
        dict(stage, train=[path for name in stage['train'] for path in _paths(recipe, name)])
        for stage in stages_of(recipe)
    ]
    return [dict(type='GradualUnfreezeHook', stages=stages)] if stages else []


def stages_of(recipe: Dict) -> list[Dict]:
    """With `adapters`, by default nothing trains but what the new domain owns."""
    own = [dict(train=['adapter', 'head'] if has_domain_heads(recipe) else ['adapter'])]
    return recipe.get('stages') or (own if recipe.get('adapters') else [])


def _rates(recipe: Dict) -> dict[str, tuple[float, float]]:
    return {path: cycle for name, cycle in recipe.get('rates', {}).items() for path in _paths(recipe, name)}


def _paths(recipe: Dict, name: str) -> list[str]:
    """'head' stands for the RoI head of each domain that trains, and 'adapter' for its adapter. Others are paths."""
    if recipe.get('adapters') and name.partition('.')[0] == 'adapter':
        return [f'adapters.{learners(recipe)[0]}{name.removeprefix("adapter")}']
    if name != 'head' or not has_domain_heads(recipe):
        return [name]
    source = recipe['source']['name']
    return ['roi_head.bbox_head' if d == source else f'roi_head.domain_heads.{d}' for d in learners(recipe)]
