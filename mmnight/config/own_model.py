"""What `--model` takes from a user's MMDetection config: the detector, its input and its optimiser."""

import math
from pathlib import Path
from typing import NoReturn

from mmnight.config.domains import has_domain_heads
from mmnight.config.files import read_config
from mmnight.config.merging import Dict, keys_in, merged, nested_dicts
from mmnight.errors import UserError

_BEYOND_BOXES = {
    'masks': ('mask_head', 'semantic_head', 'panoptic_head', 'mask_roi_extractor'),
    'text prompts': ('language_model',),
    'tracks': ('tracker', 'track_head'),
    'a second detector': ('detector', 'teacher_config'),
}
_IDLE_STEPS = ('LoadImageFromFile', 'LoadAnnotations', 'PackDetInputs')
_PACKAGES = ('mmdet.', 'mmcv.', 'mmengine.', 'torch.')
_NORMS = {'BatchNorm2d': 'BN', 'SyncBatchNorm': 'SyncBN', 'GroupNorm': 'GN'}
_DEEPEST_STRIDE = 32


def with_own_model(recipe: Dict, path: Path, scaled_down: bool) -> Dict:
    """A recipe that has been `scaled_down` by a preset shrinks the user's input to its own long side."""
    if not path.is_file():
        raise UserError(f'There is no config file at {path}. --model takes your own MMDetection config.')
    own = _with_registry_names(read_config(path))
    model = _detector(own, path)
    size, pad = _input(own, path, max(recipe['pipeline']['size']) if scaled_down else math.inf)
    if pad:  # the teacher's views and the mosaics have other sizes, and pass through no pipeline
        divisor = model['data_preprocessor'].get('pad_size_divisor', 1)
        model['data_preprocessor']['pad_size_divisor'] = math.lcm(divisor, _DEEPEST_STRIDE)
    if has_domain_heads(recipe):
        if model.get('roi_head', {}).get('type') != 'StandardRoIHead':
            _refuse(path, f'its {model["type"]} has no StandardRoIHead, and this config gives each domain one')
        model['roi_head']['type'] = 'DomainHeadRoIHead'
    imports = [*recipe['custom_imports']['imports'], *_as_list((own.get('custom_imports') or {}).get('imports', ()))]
    recipe = dict(recipe, model=model, anchors=None, custom_imports=dict(imports=imports))
    recipe['pipeline'] = dict(recipe['pipeline'], size=size, pad=pad)
    if recipe.get('rate_share'):
        recipe['optim_wrapper'] = _optimiser(recipe, own, path)
        recipe['auto_scale_lr'] = dict(
            recipe['auto_scale_lr'], base_batch_size=recipe['train_dataloader']['batch_size']
        )
    return recipe


def _with_registry_names(own: Dict) -> Dict:
    """A config in pure Python gives each part's module too."""
    for part in nested_dicts(own):
        if isinstance(kind := part.get('type'), str) and kind.startswith(_PACKAGES):
            part['type'] = _NORMS.get(name := kind.rpartition('.')[2], name)
    return own


def _detector(own: Dict, path: Path) -> Dict:
    model = own.get('model')
    if not isinstance(model, dict):
        _refuse(path, 'it has no `model`')
    if own.get('default_scope') not in (None, 'mmdet'):
        _refuse(path, f'it is a config of {own["default_scope"]}, not of MMDetection')
    for need, keys in _BEYOND_BOXES.items():
        if found := [key for part in nested_dicts(model) for key in keys if part.get(key)]:
            _refuse(path, f'its {model.get("type")} needs {need} (it has a {found[0]}), and only boxes are adapted')
    if not {'backbone', 'data_preprocessor'} <= model.keys():
        _refuse(path, f'its {model.get("type")} lacks a backbone or a data_preprocessor, as before MMDetection 3')
    if 'num_classes' not in keys_in(model):
        _refuse(path, f'its {model.get("type")} has no classes')
    model = merged(model, dict(init_cfg=None, backbone=dict(init_cfg=None)))
    model['data_preprocessor'].pop('batch_augments', None)  # they would not move the teacher's labels
    if model.get('bbox_head', {}).get('type') == 'YOLOFHead':
        model['bbox_head']['type'] = 'StableYOLOFHead'
    return model


def _input(own: Dict, path: Path, longest: float) -> tuple[tuple[int, int], Dict | None]:
    """The test pipeline's size, and the arguments of its `Pad`, if it has one."""
    dataset = (own.get('test_dataloader') or own.get('val_dataloader') or {}).get('dataset')
    steps = next((part['pipeline'] for part in nested_dicts(dataset) if part.get('pipeline')), None)
    if steps is None:
        _refuse(path, 'it has no test pipeline, which gives the input size')
    used = [dict(step) for step in steps if step['type'] not in _IDLE_STEPS]
    kinds = [step.pop('type') for step in used]
    if kinds not in (['Resize'], ['Resize', 'Pad']):
        _refuse(path, f'its test pipeline has {", ".join(kinds) or "no Resize"}, and only Resize and then Pad work')
    resize, pad = used[0], used[1] if len(used) > 1 else None
    for step in used:
        step.pop('_scope_', None)
    if resize.keys() != {'scale', 'keep_ratio'} or not resize['keep_ratio']:
        _refuse(path, f'its test pipeline has Resize({resize}), and only a scale with keep_ratio=True works')
    width, height = (resize['scale'],) * 2 if isinstance(resize['scale'], int) else resize['scale']
    shrink = min(1, longest / max(width, height))
    if pad and pad.get('size') and shrink < 1:
        pad['size'] = tuple(math.ceil(side * shrink / _DEEPEST_STRIDE) * _DEEPEST_STRIDE for side in pad['size'])
    return (round(width * shrink), round(height * shrink)), pad


def _optimiser(recipe: Dict, own: Dict, path: Path) -> Dict:
    """The user's, at `rate_share` of its rate. A smaller batch lowers it: in proportion for SGD, else by the root."""
    wrapper = own.get('optim_wrapper') or {}
    if 'lr' not in (optimizer := wrapper.get('optimizer') or {}):
        _refuse(path, 'it has no optim_wrapper.optimizer.lr, from which the rate is scaled')
    batches = (
        (own.get('auto_scale_lr') or {}).get('base_batch_size'),
        (own.get('train_dataloader') or {}).get('batch_size'),
    )
    ratio = min(1, recipe['train_dataloader']['batch_size'] / max(filter(None, batches), default=1))
    rate = optimizer['lr'] * recipe['rate_share'] * (ratio if optimizer['type'] == 'SGD' else math.sqrt(ratio))
    kept = {key: wrapper[key] for key in ('constructor', 'paramwise_cfg', 'clip_grad') if wrapper.get(key)}
    ours = {key: recipe['optim_wrapper'][key] for key in ('type', 'precision')}
    return dict(ours, **kept, optimizer=dict(optimizer, lr=rate))


def _as_list(names: str | list[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _refuse(path: Path, reason: str) -> NoReturn:
    raise UserError(f'{path} cannot be the --model: {reason}.')
