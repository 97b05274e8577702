"""The pure function from a recipe to a plain MMEngine config."""

from collections.abc import Sequence

from mmnight.config.merging import Dict, merged, nested_dicts
from mmnight.errors import UserError

RECIPE_KEYS = (
    *('family', 'start_from', 'parent'),
    *('source', 'targets', 'train_on', 'translated', 'enhanced'),
    *('pipeline', 'fourier', 'schedule', 'contrastive'),
)
_TRAIN_ON = {'source': slice(0, 1), 'targets': slice(1, None), 'both': slice(None)}
_WARMUP_FACTOR = 0.00066667  # YOLOF's: 1 / 1500
_META_KEYS = ('img_id', 'domain', 'img_path', 'ori_shape', 'img_shape', 'scale_factor')


def expand(recipe: Dict, classes: Sequence[str]) -> Dict:
    """Plain keys that the recipe sets win over what is generated. Its `custom_hooks` follow the method's."""
    scored = [domain(recipe, name, 'val') for name in domain_names(recipe)]
    generated = dict(
        train_dataloader=dict(
            sampler=dict(type='PositionSampler'),
            dataset=_dataset(_trained_domains(recipe), classes, _train_pipeline(recipe)),
        ),
        val_dataloader=dict(
            sampler=dict(type='DefaultSampler', shuffle=False),
            dataset=dict(_dataset(scored, classes, _test_pipeline(recipe)), test_mode=True),
        ),
        val_evaluator=dict(type='DomainMetric', domains=scored),
        test_cfg=dict(type='TestLoop'),
        param_scheduler=_schedulers(recipe['train_cfg']['max_iters'], **recipe['schedule']),
    )
    config = merged(generated, {key: value for key, value in recipe.items() if key not in RECIPE_KEYS})
    config['custom_hooks'] = [*_method_hooks(recipe), *config.get('custom_hooks', ())]
    for part in nested_dicts(config['model']):
        if 'num_classes' in part:
            part['num_classes'] = len(classes)
    for key in ('dataloader', 'evaluator'):
        config[f'test_{key}'] = merged(config[f'val_{key}'], config.get(f'test_{key}') or {})
    return config


def domain_names(recipe: Dict) -> list[str]:
    """The source's, then each target's."""
    names = [recipe['source']['name'], *recipe['targets']]
    if len({name.lower() for name in names}) < len(names):
        raise UserError(f'Each domain needs its own name, and these are {", ".join(names)}.')
    return names


def domain(recipe: Dict, name: str, split: str) -> Dict:
    """The fields of a `Domain`. A target with no path of its own lies in the source's data set."""
    source = recipe['source']
    if name == source['name']:
        return dict(source, split=split)
    target = recipe['targets'][name]
    inherited = {} if target.get('path') else dict(path=source['path'], bdd=dict(release=source['bdd']['release']))
    fields = merged(dict(target, name=name, split=split), inherited)
    return dict(fields, stand_ins=recipe['enhanced']) if split == 'val' and recipe['enhanced'] else fields


def uses_targets(recipe: Dict) -> bool:
    """Whether training reads a target's images, with their labels or as styles."""
    hooks = _method_hooks(recipe)
    return recipe['train_on'] != 'source' or recipe['fourier']['prob'] > 0 or any('styles' in hook for hook in hooks)


def _trained_domains(recipe: Dict) -> list[Dict]:
    if recipe['train_on'] not in _TRAIN_ON:
        raise UserError(f"train_on must be one of {', '.join(_TRAIN_ON)}, not '{recipe['train_on']}'.")
    domains = [domain(recipe, name, 'train') for name in domain_names(recipe)]
    if recipe['translated'] and 'contrastive' not in recipe:
        domains[0]['stand_ins'] = recipe['translated']
    return domains[_TRAIN_ON[recipe['train_on']]]


def _styles(recipe: Dict) -> Dict:
    """The first target's training images."""
    if not recipe['targets']:
        raise UserError('This config takes its styles from a target domain, and has none. Give --target.')
    return dict(styles=domain(recipe, next(iter(recipe['targets'])), 'train'), betas=recipe['fourier']['betas'])


def _dataset(domains: list[Dict], classes: Sequence[str], pipeline: list[Dict]) -> Dict:
    return dict(type='DomainDataset', domains=domains, metainfo=dict(classes=tuple(classes)), pipeline=pipeline)


def _train_pipeline(recipe: Dict) -> list[Dict]:
    pipeline, prob = recipe['pipeline'], recipe['fourier']['prob']
    steps = [
        dict(type='LoadFrame'),
        dict(type='LoadAnnotations', with_bbox=True),
        _resize(recipe),
        prob and dict(type='FourierStyleTransform', prob=prob, **_styles(recipe)),
        pipeline['flip'] and dict(type='RandomFlip', prob=pipeline['flip']),
        pipeline['shift'] and dict(type='RandomShift', prob=0.5, max_shift_px=pipeline['shift']),
        dict(type='PackDetInputs', meta_keys=(*_META_KEYS, 'flip', 'flip_direction')),
    ]
    return [step for step in steps if step]


def _test_pipeline(recipe: Dict) -> list[Dict]:
    return [dict(type='LoadFrame'), _resize(recipe), dict(type='PackDetInputs', meta_keys=_META_KEYS)]


def _resize(recipe: Dict) -> Dict:
    return dict(type='Resize', scale=tuple(recipe['pipeline']['size']), keep_ratio=True)


def _schedulers(iters: int, warmup: int, decay: bool) -> list[Dict]:
    schedulers = []
    if warmup > 1:
        schedulers.append(dict(type='LinearLR', start_factor=_WARMUP_FACTOR, end=warmup, by_epoch=False))
    if decay and iters > warmup + 1:
        schedulers.append(dict(type='PolyLR', power=1, eta_min=0, begin=warmup, end=iters + 1, by_epoch=False))
    return schedulers


def _method_hooks(recipe: Dict) -> list[Dict]:
    if 'contrastive' not in recipe:
        return []
    hook = dict(type='ContrastiveEWCHook', frame_size=tuple(recipe['pipeline']['size']))
    if recipe['contrastive'].get('contrast', True):
        hook |= dict(twins=recipe['translated']) if recipe['translated'] else _styles(recipe)
    return [hook | recipe['contrastive']]
