"""A shipped config's model, weights and images, as stock MMDetection takes them."""

import itertools
from pathlib import Path
from typing import Any

import torch
from timing import Bench

from mmnight.apis.resolving import resolve
from mmnight.config.flags import Flags
from mmnight.config.merging import Dict, with_options
from mmnight.config.recipe import Recipe
from mmnight.datasets.records import Records
from mmnight.engine.checkpoints import detector_checkpoint, save_checkpoint
from mmnight.engine.inputs import training_inputs
from mmnight.evaluation.detections import to_xywh
from mmnight.hardware import cores_per_rank
from mmnight.storage import write_json


def shared_start(bench: Bench, name: str, options: Dict) -> tuple[Dict, Path]:
    """The config in stock parts, and seeded random weights for both sides. A step costs the same with any weights."""
    ours, detector = resolve(Recipe.load(name, Flags(bench.source, options=options)), None, training=True)
    torch.manual_seed(0)
    detector.init_weights()  # type: ignore[operator]
    save_checkpoint(detector_checkpoint(detector, ours, {}), weights := bench.folder / 'model.pth')

    frames = training_inputs(ours)[0].labels
    assert frames is not None
    write_coco(labels := bench.folder / 'coco.json', frames)
    stock = {key: ours[key] for key in ('model', 'default_scope', 'env_cfg', 'param_scheduler', 'visualizer')}
    stock['optim_wrapper'] = dict(ours['optim_wrapper'], type='OptimWrapper')
    del stock['optim_wrapper']['precision']
    for key, own in (('train_dataloader', 'train_dataloader'), ('test_dataloader', 'val_dataloader')):
        dataset = dict(type='CocoDataset', ann_file=str(labels), data_prefix=dict(img=''))
        pipeline = [dict(type='LoadImageFromFile'), *ours[own]['dataset']['pipeline'][1:]]
        stock[key] = dict(
            batch_size=ours[own]['batch_size'],
            num_workers=max(2, min(8, cores_per_rank(2))),
            sampler=dict(type='InfiniteSampler'),
            dataset=dict(dataset, metainfo=dict(classes=frames.classes), pipeline=pipeline),
        )
    parts: Dict = {'model.backbone.init_cfg': None, 'model.init_cfg': None, 'load_from': str(weights)}
    if 'bbox_head' in stock['model']:
        parts['model.bbox_head.type'] = 'YOLOFHead'
    return with_options(stock, parts), weights


def write_coco(path: Path, frames: Records) -> None:
    columns = frames.owners.tolist(), frames.labels.tolist(), to_xywh(frames.boxes).tolist(), frames.ignored.tolist()
    annotations: list[dict[str, Any]] = [
        dict(id=number, image_id=owner, category_id=label, bbox=box, area=box[2] * box[3], iscrowd=int(ignored))
        for number, owner, label, box, ignored in zip(itertools.count(1), *columns)
    ]
    images = [dict(id=n, file_name=file, width=1280, height=720) for n, file in enumerate(frames.paths.tolist())]
    categories = [dict(id=label, name=name) for label, name in enumerate(frames.classes)]
    write_json(path, dict(images=images, annotations=annotations, categories=categories))
