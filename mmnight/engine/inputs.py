"""The images that a plain config trains on and scores."""

import copy
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from mmnight.config.merging import Dict, nested_dicts
from mmnight.datasets.domains import Domain, style_domains
from mmnight.datasets.fingerprints import Fingerprints, fingerprints_of
from mmnight.datasets.frames import find_stand_ins, load_frames
from mmnight.datasets.records import Records

_UNLABELLED_KEYS = ('styles', 'unlabelled')
DATA_KEYS = ('domains', 'twins', *_UNLABELLED_KEYS)


@dataclass(frozen=True)
class Input:
    """The frames of one domain that serve one purpose."""

    purpose: str
    domain: Domain
    frames: Records
    files: np.ndarray  # (N,) what is decoded for each frame: its own file, or a translated or enhanced copy
    uses_labels: bool

    def fingerprints(self) -> tuple[Fingerprints, np.ndarray]:
        """Those of the frames' own files and of any others that are decoded; and the place of each one's frame."""
        others = np.flatnonzero(self.files != self.frames.paths)
        paths = [*self.frames.paths.tolist(), *self.files[others].tolist()]
        return fingerprints_of(paths), np.concatenate([np.arange(len(self.frames)), others])

    def origin_of(self, frame: int | np.integer) -> str:
        return self.domain.origin_of(str(self.frames.names[frame]), str(self.frames.paths[frame]))


def training_inputs(config: Mapping[str, Any]) -> list[Input]:
    """The labelled domains, then the styles, unlabelled frames and twins of any transform or hook."""
    inputs = _labelled(config['train_dataloader']['dataset'])
    for part in _steps_and_hooks(config):
        for key in _UNLABELLED_KEYS:
            for domain in style_domains(part.get(key) or ()):
                frames = domain.require_frames(labelled=False)
                inputs.append(Input(key, domain, frames, frames.paths, uses_labels=False))
        if part.get('twins') is not None:
            source, twins = inputs[0], find_stand_ins(inputs[0].files.tolist(), part['twins'])
            frames = source.frames.keep_images(twins != '')
            inputs.append(Input('twins', source.domain, frames, twins[twins != ''], uses_labels=False))
    return inputs


def scored_inputs(config: Mapping[str, Any]) -> list[Input]:
    return _labelled(config['val_dataloader']['dataset'])


def held_out_inputs(config: Mapping[str, Any]) -> list[Input]:
    """Those of the scored ones that have frames and no labels."""
    return [item for item in scored_inputs(config) if len(item.frames) and item.frames.release is None]


def with_training_domains(config: Dict, change: Callable[[Domain], Dict]) -> Dict:
    """A copy of the config in which each domain that is trained on has the fields that `change` gives it."""
    config = copy.deepcopy(config)
    _change_all(config['train_dataloader']['dataset']['domains'], change)
    for part in list(_steps_and_hooks(config)):
        for key in filter(part.get, _UNLABELLED_KEYS):
            part[key] = _changed(part[key], change)
    return config


def with_scored_domains(config: Dict, change: Callable[[Domain], Dict]) -> Dict:
    """The same for each domain that is scored."""
    config = copy.deepcopy(config)
    for part in nested_dicts(
        [config[f'{use}_{kind}'] for use in ('val', 'test') for kind in ('dataloader', 'evaluator')]
    ):
        _change_all(part.get('domains', []), change)
    return config


def _change_all(domains: list[Dict], change: Callable[[Domain], Dict]) -> None:
    for fields in domains:
        fields |= change(Domain.parse(fields))


def _changed(styles: Any, change: Callable[[Domain], Dict]) -> Any:
    """A bare path stays one unless there is something to change."""
    if not isinstance(styles, str | Path | Mapping):
        return [_changed(each, change) for each in styles]
    (domain,) = style_domains(styles)
    if not (fields := change(domain)):
        return styles
    return dict(styles if isinstance(styles, Mapping) else msgspec.to_builtins(domain), **fields)


def _steps_and_hooks(config: Mapping[str, Any]) -> Iterator[Dict]:
    return nested_dicts([config['train_dataloader']['dataset']['pipeline'], config['custom_hooks']])


def _labelled(dataset: Mapping[str, Any]) -> list[Input]:
    inputs = []
    for domain in map(Domain.parse, dataset['domains']):
        frames, files = load_frames(domain, dataset['metainfo'])
        inputs.append(Input(f'{domain.name} {domain.split}', domain, frames, files, uses_labels=True))
    return inputs
