"""A shipped config's model, weights and images, as stock MMDetection takes them."""

from dataclasses import replace
from pathlib import Path

import torch
from timing import Bench

from mmnight.apis.resolving import resolve
from mmnight.config.flags import Flags
from mmnight.config.merging import Dict, with_options
from mmnight.config.recipe import Recipe
from mmnight.datasets.coco_writing import write_coco
from mmnight.engine.checkpoints import detector_checkpoint, save_checkpoint
from mmnight.engine.inputs import training_inputs
from mmnight.hardware import cores_per_rank


def shared_start(bench: Bench, name: str, options: Dict) -> tuple[Dict, Path]:
    """The config in stock parts, and seeded random weights for both sides. A step costs the same with any weights."""
    ours, detector = resolve(Recipe.load(name, Flags(source=bench.source, options=options)), None, training=True)
    torch.manual_seed(0)
    detector.init_weights()  # type: ignore[operator]
    save_checkpoint(detector_checkpoint(detector, ours, {}, {}), weights := bench.folder / 'model.pth')

    frames = training_inputs(ours)[0].frames
    write_coco(labels := bench.folder / 'coco.json', replace(frames, names=frames.paths))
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
