"""Taking the statistics that routing needs, while a domain's training images are at hand."""

import copy
import itertools
import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import cv2
import numpy as np
import torch
from mmengine.dataset import Compose
from torch import Tensor

from mmnight.datasets.domains import Domain
from mmnight.datasets.images import DamagedImageError, Pixels, resize
from mmnight.engine.inputs import training_inputs
from mmnight.engine.precision import autocast, choose_precision
from mmnight.errors import UserError
from mmnight.methods.looks import looks_of
from mmnight.methods.routing import balanced_discriminant, moments
from mmnight.models.building import learning_adapter, own_domains
from mmnight.models.encoder import can_share_early_layers, early_hash, early_layers
from mmnight.models.router import SOURCE, Statistics, from_thumbnails, keys_of
from mmnight.models.thumbnails import Thumbnails

_MOST_IMAGES = 1000
_SHRINKING, _JPEG_QUALITIES = (0.5, 0.8), (40, 96)


@torch.no_grad()
def updated_statistics(
    detector: Any, config: Mapping[str, Any], pipeline: Compose, earlier: Mapping[str, Statistics]
) -> dict[str, Statistics]:
    """Those of the domains that the run trained, and any earlier ones that still hold."""
    if not len(early_layers(detector)):
        return {}
    taken_with = Statistics(
        layers=early_hash(detector), scales=[list(s.scale) for s in pipeline.transforms if getattr(s, 'scale', None)]
    )
    images = _trained_images(config)
    kept = {
        name: own
        for name in keys_of(own_domains(config['model']))
        if name not in images and (own := earlier.get(name)) and _still_holds(own, taken_with)
    }
    stale = SOURCE not in kept or from_thumbnails(kept[SOURCE])
    if SOURCE not in images and stale and len(files := _source_images(config)):
        images[SOURCE] = files
        kept.pop(SOURCE, None)

    thumbnails = not can_share_early_layers(detector) or any(map(from_thumbnails, kept.values()))
    for name, files in images.items():
        pixels = _some_of(files, pipeline)
        if own := _of_thumbnails(detector, pixels) if thumbnails else _of_features(detector, pixels, config):
            kept[name] = taken_with | own
    return kept if thumbnails or len(kept) < 2 else _with_scores(kept)


def _still_holds(own: Statistics, taken_with: Statistics) -> bool:
    return own['layers'] == taken_with['layers'] and (from_thumbnails(own) or own['scales'] == taken_with['scales'])


def _of_thumbnails(detector: Any, images: Iterator[Tensor]) -> Statistics | None:
    if not (rows := list(map(Thumbnails(detector), images))):
        return None
    mean, covariance = moments(torch.stack(rows).cpu())
    return Statistics(mean=mean, covariance=covariance)


def _of_features(detector: Any, images: Iterator[Tensor], config: Mapping[str, Any]) -> Statistics | None:
    """Half the images are altered, or routing would learn how sharp and how compressed each domain's files are."""
    layers, rng, rows = copy.deepcopy(early_layers(detector)).eval(), np.random.default_rng(0), []
    for pixels, alter in zip(images, itertools.cycle([None, _shrunk, None, _compressed])):
        if alter:
            pixels = torch.from_numpy(alter(pixels.permute(1, 2, 0).numpy(), rng)).permute(2, 0, 1)
        with autocast(choose_precision(config['optim_wrapper']['precision'])):
            features = layers(detector.data_preprocessor(dict(inputs=[pixels]))['inputs'])
        rows.append(looks_of(features)[0].tolist())  # small tensors among large ones would fragment the heap
    return Statistics(looks=torch.tensor(rows, dtype=torch.bfloat16)) if rows else None


def _shrunk(image: Pixels, rng: np.random.Generator) -> Pixels:
    scale = rng.uniform(*_SHRINKING)
    return resize(image, math.ceil(image.shape[1] * scale), math.ceil(image.shape[0] * scale))


def _compressed(image: Pixels, rng: np.random.Generator) -> Pixels:
    content = cv2.imencode('.jpg', image, (cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(*_JPEG_QUALITIES))))[1]
    return np.asarray(cv2.imdecode(content, cv2.IMREAD_COLOR), np.uint8)


def _with_scores(statistics: Mapping[str, Statistics]) -> dict[str, Statistics]:
    weights, biases = balanced_discriminant([own['looks'].float() for own in statistics.values()])
    return {
        name: own | Statistics(weights=row.clone(), bias=bias)
        for (name, own), row, bias in zip(statistics.items(), weights, biases.tolist(), strict=True)
    }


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
