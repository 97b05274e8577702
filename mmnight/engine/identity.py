"""A run's identity: its training settings, seed, training data and starting weights, but not their paths."""

import copy
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from mmnight.config.merging import Dict, nested_dicts
from mmnight.engine.inputs import DATA_KEYS, Input
from mmnight.models.pretrained import split_pretrained
from mmnight.storage import digest, file_digest

_TRAINING_KEYS = (
    *('model', 'train_dataloader', 'train_cfg', 'custom_hooks', 'randomness'),
    *('optim_wrapper', 'param_scheduler', 'auto_scale_lr'),
)
_WITHOUT_EFFECT = (
    'test_cfg',
    'val_interval',
    'val_epochs',
    'val_at_start',
    'check_classes',
    'accumulate',
    'num_workers',
    'persistent_workers',
    'pin_memory',
    'cache_mb',
    '_scope_',
)


def identity_of(config: Mapping[str, Any], inputs: Sequence[Input], parent: Dict | None) -> Dict:
    """Plain data that is equal for two runs only if they train alike. `parent` is the parent run's identity."""
    settings: Dict = copy.deepcopy({key: config.get(key) for key in _TRAINING_KEYS})
    settings['model'], pretrained = split_pretrained(settings['model'])
    for part in nested_dicts(settings):
        for key in _WITHOUT_EFFECT:
            part.pop(key, None)
    for part in nested_dicts([settings['train_dataloader'], settings['custom_hooks']]):
        for key in DATA_KEYS:
            part.pop(key, None)
    settings['training data'] = [_data_hash(item) for item in inputs]
    if parent is not None:
        settings['starting weights'] = digest(parent)
    elif name := config['load_from'] or (pretrained and pretrained['checkpoint']):
        settings['starting weights'] = _weights_hash(name)
    return json.loads(json.dumps(settings, default=repr))


def run_length(settings: Mapping[str, Any]) -> tuple[str, int]:
    """The key of `train_cfg` that ends a config's or an identity's run, and its value."""
    key = 'max_epochs' if settings['train_cfg']['max_iters'] is None else 'max_iters'
    return key, settings['train_cfg'].get(key, 0)


def is_longer(old: Dict, new: Dict) -> bool:
    """Whether two identities differ only in that `new` goes on for longer, with schedulers that last as long."""
    (old_key, old_length), (key, length) = run_length(old), run_length(new)
    return key == old_key and length > old_length and _without_length(old) == _without_length(new)


def _without_length(identity: Dict) -> Dict:
    key, length = run_length(identity)
    rest = copy.deepcopy(identity)
    rest['train_cfg'].pop(key, None)
    for scheduler in nested_dicts(rest['param_scheduler']):
        if scheduler.get('end') == length + 1:  # where `schedule.decay` ends
            del scheduler['end']
    return rest


def differences(old: Any, new: Any, key: str = '') -> Iterator[str]:
    """What tells two identities apart, as 'train_cfg.max_iters: 3000 -> 4000'."""
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new) and key != 'training data':
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            yield from differences(old.get(name), new.get(name), f'{key}.{name}'.lstrip('.'))
    elif old != new:
        yield key if ' ' in key or isinstance(new, list | dict) else f'{key}: {old} -> {new}'


def _data_hash(item: Input) -> str:
    files = [(file.name, file.stat().st_size) for file in map(Path, item.files.tolist())]
    return digest([files, item.frames.label_hash() if item.uses_labels else None])


def _weights_hash(name: str) -> str:
    path = Path(name).expanduser()
    return file_digest(path) if path.is_file() else name
