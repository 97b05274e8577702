"""What a plain config feeds its model, as captioned rows of pictures."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence, Sized
from typing import Any

import numpy as np
from mmdet.registry import DATASETS
from mmdet.structures.bbox import get_box_tensor
from mmengine.registry import DefaultScope
from torch import Tensor

from mmnight.datasets.dataset import DomainDataset
from mmnight.datasets.frames import classes_of
from mmnight.datasets.images import Pixels, read_image, resize
from mmnight.datasets.mosaic import mosaic
from mmnight.datasets.pairs import PairDataset
from mmnight.datasets.sampler import Draw, PositionSampler, seeded
from mmnight.datasets.styles import StyleBank
from mmnight.datasets.transforms import FourierStyleTransform
from mmnight.datasets.views import ViewDataset
from mmnight.engine.config_checks import build_hook
from mmnight.evaluation.detections import to_xywh
from mmnight.visualization.drawing import draw_boxes

Row = tuple[str, list[Pixels]]
_UNAUGMENTED = ('LoadFrame', 'LoadAnnotations', 'Resize', 'PackDetInputs')
_WIDEST = 640


def training_rows(config: Mapping[str, Any], count: int) -> list[Row]:
    """The first `count` samples of each domain; then any Fourier twins, contrastive pairs and mosaics."""
    settings, seed = config['train_dataloader']['dataset'], config['randomness']['seed']
    steps = [step for step in settings['pipeline'] if step['type'] in _UNAUGMENTED]
    with DefaultScope.overwrite_default_scope(config['default_scope']):
        dataset, unaugmented = DATASETS.build(settings), DATASETS.build(dict(settings, pipeline=steps))
        hook, teaching = (_hook(config, kind) for kind in ('ContrastiveEWCHook', 'SelfTrainingHook'))
    domains = [domain.name for domain in dataset.domains]
    draws = _first_draws(dataset, seed, count * len(domains))
    rows = []
    if hook is None or hook.update != 'average':  # which has no detection step
        for turn, name in enumerate(domains):
            pictures = [_with_boxes(dataset, dataset[draw]) for draw in draws[turn :: len(domains)]]
            rows.append((f"The detector's inputs from {name}, after augmentation", pictures))

    banks = [step.bank for step in dataset.pipeline.transforms if isinstance(step, FourierStyleTransform)]
    if hook is not None and hook.styles is not None:
        banks.append(StyleBank(hook.styles, hook.betas))
    if banks:
        rows += _twin_rows(unaugmented, banks[-1], draws[:count])
    if hook is not None and hook.contrast:
        rows += _pair_rows(hook.pair_dataset(dataset), seed, count)
    if teaching is not None:
        rows.append(_mosaic_row(teaching.tile_dataset(), teaching.grid, seed, count))
    return rows


def _twin_rows(dataset: DomainDataset, bank: StyleBank, draws: Sequence[Draw]) -> Iterator[Row]:
    samples, styles = [dataset[draw] for draw in draws], []
    for draw in draws:
        with seeded(draw.seed):
            styles.append(bank.draw()[0])
    yield 'Frames, before augmentation', [_with_boxes(dataset, sample) for sample in samples]
    frames = [_pixels(sample['inputs']) for sample in samples]
    shown = [read_image(str(bank.paths[style])) for style in styles]
    yield 'Styles', [_shrunk(resize(style, *frame.shape[1::-1])) for style, frame in zip(shown, frames, strict=True)]
    for beta in bank.betas:
        twins = [bank.stylise(frame, style, beta) for frame, style in zip(frames, styles, strict=True)]
        yield f'Twins at beta {beta:g}', [_with_boxes(dataset, *pair) for pair in zip(samples, twins, strict=True)]


def _pair_rows(pairs: PairDataset, seed: int, count: int) -> Iterator[Row]:
    drawn = [pairs[draw] for draw in _first_draws(pairs, seed + 1, count)]
    yield 'Contrastive pairs: the frame, or a crop of it', [_shrunk(_pixels(frame)) for frame, _ in drawn]
    yield 'Contrastive pairs: its twin', [_shrunk(_pixels(twin)) for _, twin in drawn]


def _mosaic_row(tiles: ViewDataset, grid: tuple[int, int], seed: int, count: int) -> Row:
    size = math.prod(grid)
    views, none = [tiles[draw] for draw in _first_draws(tiles, seed, count * size)], np.zeros((0, 6), np.float32)
    pictures = [
        _shrunk(mosaic(views[first : first + size], [none] * size, grid)[0]) for first in range(0, len(views), size)
    ]
    return "Mosaics of unlabelled frames. In training, each tile is cut around one of the teacher's labels", pictures


def _hook(config: Mapping[str, Any], kind: str) -> Any:
    for hook in config['custom_hooks']:
        if hook['type'] == kind:
            return build_hook(hook)
    return None


def _first_draws(dataset: Sized, seed: int, count: int) -> list[Draw]:
    return list(itertools.islice(PositionSampler(dataset, seed), count))


def _with_boxes(dataset: DomainDataset, sample: Mapping[str, Any], twin: Pixels | None = None) -> Pixels:
    """A sample's boxes, on its own pixels or else on their twin, where names would hide what is left to see."""
    image, data = _pixels(sample['inputs']) if twin is None else twin, sample['data_samples']
    classes, labels = classes_of(data.domain, dataset.metainfo), data.gt_instances.labels.tolist()
    small = _shrunk(image)
    boxes = to_xywh(get_box_tensor(data.gt_instances.bboxes).numpy()) * small.shape[1] / image.shape[1]
    return draw_boxes(small, boxes, labels, [classes[label] if twin is None else '' for label in labels])


def _pixels(inputs: Tensor) -> Pixels:
    return np.ascontiguousarray(inputs.permute(1, 2, 0).numpy(), np.uint8)


def _shrunk(image: Pixels) -> Pixels:
    height, width = image.shape[:2]
    return resize(image, _WIDEST, round(height * _WIDEST / width)) if width > _WIDEST else image
