"""The pure function from a recipe to a plain MMEngine config."""

from collections.abc import Mapping, Sequence

from mmnight.config import optimisation
from mmnight.config.domains import chosen, domain, has_domain_heads, learners
from mmnight.config.merging import Dict, merged, nested_dicts
from mmnight.config.schema import RECIPE_KEYS
from mmnight.errors import UserError


def expand(recipe: Dict, heads: Mapping[str, Sequence[str]]) -> Dict:
    """Plain keys that the recipe sets win over what is generated. Its `custom_hooks` follow the method's.

    Args:
        heads: The classes of each head, by domain. The first is the source's, or the only one.
    """
    classes = {name: tuple(names) for name, names in heads.items()}
    first, *others = classes
    metainfo: Dict = dict(classes=classes[first])
    if others:
        metainfo['domain_classes'] = {name: classes[name] for name in others}
    dataset = dict(type='DomainDataset', metainfo=metainfo)
    scored = [domain(recipe, name, 'val') for name in chosen(recipe, 'score_on')]
    generated = dict(
        train_dataloader=dict(
            sampler=dict(type='PositionSampler'),
            dataset=dict(dataset, domains=_trained_domains(recipe), pipeline=_train_pipeline(recipe, classes[first])),
        ),
        val_dataloader=dict(
            sampler=dict(type='DefaultSampler', shuffle=False),
            dataset=dict(dataset, domains=scored, pipeline=_test_pipeline(recipe), test_mode=True),
        ),
        val_evaluator=dict(type='DomainMetric', domains=scored),
        test_cfg=dict(type='TestLoop'),
        optim_wrapper=optimisation.per_layer_rates(recipe),
        param_scheduler=optimisation.schedulers(recipe),
    )
    config = merged(generated, {key: value for key, value in recipe.items() if key not in RECIPE_KEYS})
    hooks = [*optimisation.unfreeze_hooks(recipe), *_contrastive_hooks(recipe), *_self_training_hooks(recipe)]
    config['custom_hooks'] = [*hooks, *_custom_hooks(recipe)]
    for part in nested_dicts(config['model']):
        if 'num_classes' in part:
            part['num_classes'] = len(classes[first])
    if has_domain_heads(recipe):
        config['model']['roi_head']['domains'] = [dict(name=name, classes=classes[name]) for name in classes]
    if recipe.get('adapters'):
        if 'contrastive' in recipe:
            raise UserError('The contrastive method moves the shared encoder, so it cannot run in adapters.')
        (learning,) = learners(recipe)
        config['custom_hooks'].append(dict(type='LowRankHook'))
        earlier = config['model'].get('adapters', {}).get('domains', {})  # the starting weights', whose ranks stand
        ranks = earlier | {learning: earlier.get(learning, recipe['adapters'])}
        config['model']['adapters'] = dict(source=recipe['source']['name'], domains=ranks, learning=learning)
    for key in ('dataloader', 'evaluator'):
        config[f'test_{key}'] = merged(config[f'val_{key}'], config.get(f'test_{key}') or {})
    return config


def method_steps(recipe: Dict) -> list[str]:
    """The types of the pipeline steps that the recipe's methods and its `pipeline.transforms` consist of."""
    plain = dict(recipe, fourier=None, synthesis=None, pipeline=dict(recipe['pipeline'], transforms=()))
    usual = _train_pipeline(plain, ())
    return [step['type'] for step in _train_pipeline(recipe, ()) if step not in usual]


def uses_targets(recipe: Dict) -> bool:
    """Whether training reads a target's images, with their labels or without."""
    steps = [*_train_pipeline(recipe, ()), *_contrastive_hooks(recipe), *recipe.get('custom_hooks', ())]
    unlabelled = 'self_training' in recipe or any('styles' in step or _wants_target(step) for step in steps)
    return unlabelled or chosen(recipe, 'train_on') != [recipe['source']['name']]


def _trained_domains(recipe: Dict) -> list[Dict]:
    domains = [domain(recipe, name, 'train') for name in chosen(recipe, 'train_on')]
    if recipe.get('translated') and 'contrastive' not in recipe:
        domains[0]['stand_ins'] = recipe['translated']
    return domains


def _unlabelled(recipe: Dict) -> Dict | list[Dict]:
    """The training images of every target, or of the one whose adapter trains."""
    if not recipe['targets']:
        raise UserError("This config trains on a target domain's images, and has no target. Give --target.")
    names = learners(recipe) if recipe.get('adapters') else recipe['targets']
    domains = [domain(recipe, name, 'train') for name in names]
    return domains if len(domains) > 1 else domains[0]


def _styles(recipe: Dict) -> Dict:
    return dict(styles=_unlabelled(recipe), betas=recipe['fourier']['betas'])


def _train_pipeline(recipe: Dict, classes: Sequence[str]) -> list[Dict]:
    pipeline, prob = recipe['pipeline'], (recipe.get('fourier') or {}).get('prob')
    synthesis = recipe.get('synthesis')
    steps = [
        dict(type='LoadFrame'),
        dict(type='LoadAnnotations', with_bbox=True),
        _resize(recipe),
        dict(type='FilterAnnotations', min_gt_bbox_wh=(0.01, 0.01), keep_empty=False),  # those off the image
        prob and dict(type='FourierStyleTransform', prob=prob, **_styles(recipe)),
        synthesis and synthesis.get('prob') != 0 and dict(type='NightSynthesis', classes=classes) | synthesis,
        pipeline['flip'] and dict(type='RandomFlip', prob=pipeline['flip']),
        pipeline['shift'] and dict(type='RandomShift', prob=0.5, max_shift_px=pipeline['shift']),
        *pipeline.get('transforms', ()),
        *_pad(recipe),
        dict(type='PackDetInputs'),
    ]
    return [step for step in steps if step]


def _test_pipeline(recipe: Dict) -> list[Dict]:
    return [dict(type='LoadFrame'), _resize(recipe), *_pad(recipe), dict(type='PackDetInputs')]


def _resize(recipe: Dict) -> Dict:
    return dict(type='Resize', scale=tuple(recipe['pipeline']['size']), keep_ratio=True)


def _pad(recipe: Dict) -> list[Dict]:
    return [dict(pad, type='Pad')] if (pad := recipe['pipeline'].get('pad')) else []


def _contrastive_hooks(recipe: Dict) -> list[Dict]:
    if 'contrastive' not in recipe:
        return []
    hook = dict(type='ContrastiveEWCHook', frame_size=tuple(recipe['pipeline']['size']))
    if recipe['contrastive'].get('contrast', True):
        hook |= dict(twins=recipe['translated']) if recipe.get('translated') else _styles(recipe)
    return [hook | recipe['contrastive']]


def _self_training_hooks(recipe: Dict) -> list[Dict]:
    if 'self_training' not in recipe:
        return []
    hook = dict(type='SelfTrainingHook', unlabelled=_unlabelled(recipe), frame_size=tuple(recipe['pipeline']['size']))
    return [hook | recipe['self_training']]


def _custom_hooks(recipe: Dict) -> list[Dict]:
    hooks = recipe.get('custom_hooks', ())
    return [dict(hook, unlabelled=_unlabelled(recipe)) if _wants_target(hook) else hook for hook in hooks]


def _wants_target(hook: Dict) -> bool:
    return 'unlabelled' in hook and hook['unlabelled'] is None
