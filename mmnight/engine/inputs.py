"""The images that a plain config trains on and scores."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from mmnight.config.merging import nested_dicts
from mmnight.datasets.domains import Domain, style_domain
from mmnight.datasets.frames import find_stand_ins, load_frames
from mmnight.datasets.records import Records

DATA_KEYS = ('domains', 'styles', 'twins', 'unlabelled')


@dataclass(frozen=True)
class Input:
    """The files that are decoded for one purpose, and their labels if those are used."""

    purpose: str
    files: np.ndarray
    domain: Domain | None = None
    labels: Records | None = None


def training_inputs(config: Mapping[str, Any]) -> list[Input]:
    """The labelled domains, then the styles, unlabelled frames and twins of any transform or hook."""
    dataset = config['train_dataloader']['dataset']
    inputs = _labelled(dataset)
    for part in nested_dicts([dataset['pipeline'], config['custom_hooks']]):
        for key in ('styles', 'unlabelled'):
            if part.get(key) is not None:
                inputs.append(Input(key, style_domain(part[key]).require_frames(labelled=False).paths))
        if part.get('twins') is not None:
            twins = find_stand_ins(inputs[0].files.tolist(), part['twins'])
            inputs.append(Input('twins', twins[twins != '']))
    return inputs


def scored_inputs(config: Mapping[str, Any]) -> list[Input]:
    return _labelled(config['val_dataloader']['dataset'])


def _labelled(dataset: Mapping[str, Any]) -> list[Input]:
    inputs = []
    for domain in map(Domain.parse, dataset['domains']):
        labels, files = load_frames(domain, dataset['metainfo'])
        inputs.append(Input(f'{domain.name} {domain.split}', files, domain, labels))
    return inputs
