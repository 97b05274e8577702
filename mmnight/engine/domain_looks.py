"""Taking the statistics that routing needs, while a domain's training images are at hand."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from mmengine.dataset import Compose
from torch import Tensor, nn

from mmnight.datasets.domains import Domain
from mmnight.datasets.images import DamagedImageError
from mmnight.engine.inputs import training_inputs
from mmnight.errors import UserError
from mmnight.models.building import learning_adapter, own_domains
from mmnight.models.encoder import early_layers
from mmnight.models.router import SOURCE, Looks, Statistics

_MOST_IMAGES = 1000


@torch.no_grad()
def updated_statistics(
    detector: nn.Module, config: Mapping[str, Any], pipeline: Compose, earlier: Mapping[str, Statistics]
) -> dict[str, Statistics]:
    """Those of the domains that the run trained, and any earlier ones that still hold."""
    if not len(early_layers(detector)):
        return {}
    looks = Looks(detector)
    statistics = {name: own for name, own in earlier.items() if own['layers'] == looks.hash}
    images = _trained_images(config)
    if SOURCE not in statistics | images:
        images[SOURCE] = _source_images(config)
    for name, files in images.items():
        if rows := [looks(pixels) for pixels in _some_of(files, pipeline)]:
            statistics[name] = looks.statistics(rows)
    return statistics


def _trained_images(config: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """A plain detector has one domain: all that it was trained on. An adapter's images are not the source's."""
    inputs, domains = training_inputs(config), own_domains(config['model'])
    if len(domains) < 2:
        return {SOURCE: np.concatenate([item.files for item in inputs])}
    if learning := learning_adapter(config['model']):
        own = [item.files for item in inputs if item.domain is None or item.domain.name == learning]
        return {learning: own[0]} if own else {}
    labelled = {item.domain.name: item.files for item in inputs if item.domain}
    return {SOURCE if name == domains[0] else name: files for name, files in labelled.items()}


def _source_images(config: Mapping[str, Any]) -> np.ndarray:
    """For starting weights that came without statistics: the source's training images, if they are here."""
    for fields in config['val_dataloader']['dataset']['domains']:
        if fields['name'] == own_domains(config['model'])[0]:
            with suppress(UserError):
                return Domain.parse(dict(fields, split='train')).frames().paths
    return np.array([], str)


def _some_of(files: np.ndarray, pipeline: Compose) -> Iterator[Tensor]:
    for file in files[:: max(1, math.ceil(len(files) / _MOST_IMAGES))].tolist():
        with suppress(DamagedImageError):
            yield pipeline(dict(img_path=file))['inputs']
