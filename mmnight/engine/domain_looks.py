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
from mmnight.storage import digest

_MOST_IMAGES = 1000
_GEOMETRY = ('scale', 'scale_factor', 'keep_ratio', 'size', 'size_divisor', 'pad_to_square')  # of Resize and Pad
_SHRINKING, _JPEG_QUALITIES = (0.5, 0.8), (40, 96)


@torch.no_grad()
def updated_statistics(
    detector: Any, config: Mapping[str, Any], pipeline: Compose, earlier: Mapping[str, Statistics]
) -> dict[str, Statistics]:
    """Those of the domains that the run trained, and any earlier ones that still hold."""
    if not len(early_layers(detector)):
        return {}
    taken_with = Statistics(layers=early_hash(detector), view=_view(detector, pipeline))
    images, holding = _trained_images(config), with_this_view(earlier, detector, pipeline)
    kept = {
        name: holding[name]
        for name in keys_of(own_domains(config['model']))
        if name in holding.keys() - images and holding[name]['layers'] == taken_with['layers']
    }
    sharing = can_share_early_layers(detector)
    could_be_better = SOURCE not in kept or (sharing and from_thumbnails(kept[SOURCE]))
    if SOURCE not in images and could_be_better and len(files := _source_images(config)):
        images[SOURCE] = files
        kept.pop(SOURCE, None)

    thumbnails = not sharing or any(map(from_thumbnails, kept.values()))
    for name, files in images.items():
        pixels = _some_of(files, pipeline)
        if own := _of_thumbnails(detector, pixels) if thumbnails else _of_features(detector, pixels, config):
            kept[name] = taken_with | own
    return kept if thumbnails or len(kept) < 2 else _with_scores(kept)


def with_this_view(statistics: Mapping[str, Statistics], detector: Any, pipeline: Compose) -> dict[str, Statistics]:
    """Those of images that were resized and padded as they are now. Release 0.4.0 did not record how."""
    view = _view(detector, pipeline)
    return {name: own for name, own in statistics.items() if own.get('view', view) == view}


def _view(detector: Any, pipeline: Compose) -> str:
    settings = (getattr(step, key, None) for step in pipeline.transforms for key in _GEOMETRY)
    return digest([*filter(None, settings), detector.data_preprocessor.pad_size_divisor])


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
    """A plain detector has one domain: all that it was trained on. Unlabelled frames are a new adapter's."""
    inputs, domains = training_inputs(config), own_domains(config['model'])
    if len(domains) < 2:
        return {SOURCE: np.concatenate([item.files for item in inputs])}
    images = {item.domain.name: item.files for item in inputs if item.uses_labels}
    unlabelled = [item.files for item in inputs if not item.uses_labels]
    if unlabelled and (learning := learning_adapter(config['model'])):
        images.setdefault(learning, unlabelled[0])
    return {SOURCE if name == domains[0] else name: files for name, files in images.items()}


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
