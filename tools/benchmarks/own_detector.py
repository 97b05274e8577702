"""Make what a team might have, from BDD100K: COCO day labels, a stock RetinaNet trained on them, and night videos."""

import argparse
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from mmengine.config import Config
from mmengine.runner import Runner

import mmnight.plugin  # noqa: F401  (supplies the ops that mmcv-lite lacks)
from mmnight.config.files import read_config
from mmnight.datasets.coco_writing import write_coco
from mmnight.datasets.domains import BddFilter, Domain
from mmnight.datasets.images import read_image
from mmnight.datasets.records import Records
from mmnight.engine.machine import tune_process
from mmnight.models.pretrained import fetch
from mmnight.models.weights import read_checkpoint
from mmnight.visualization.files import video_file

CLASSES: dict[str, tuple[str, ...] | str | None] = {
    **{'Road Sign': 'traffic sign', 'lorry': 'truck', 'walker': 'person', 'moped': 'motor', 'Signal': 'traffic light'},
    **{'automobile': 'car', 'cyclist': 'rider', 'coach': 'bus', 'cycle': 'bike'},
}
VIDEOS, FPS, SECONDS_SHOWN = 20, 5, 2
CONFIG = """\
_base_ = 'mmdet::retinanet/retinanet_r18_fpn_1x_coco.py'

model = dict(
    backbone=dict(num_stages=3, strides=(1, 2, 2), dilations=(1, 1, 1), out_indices=(1, 2), init_cfg=None),
    neck=dict(in_channels=[128, 256], out_channels=64, start_level=0, add_extra_convs='on_output', num_outs=4),
    bbox_head=dict(
        num_classes=9,
        in_channels=64,
        feat_channels=64,
        stacked_convs=2,
        anchor_generator=dict(octave_base_scale=1.5, scales_per_octave=2, ratios=[0.75, 1.5], strides=[8, 16, 32, 64]),
    ),
)
load, pack = dict(type='LoadImageFromFile'), dict(type='PackDetInputs')
resize = dict(type='Resize', scale=(640, 360), keep_ratio=True)
train_dataloader = dict(
    batch_size=4,
    num_workers=0,
    persistent_workers=False,
    sampler=dict(type='InfiniteSampler'),
    dataset=dict(
        data_root={day!r},
        ann_file='train.json',
        data_prefix=dict(img='train'),
        metainfo=dict(classes={classes}),
        pipeline=[load, dict(type='LoadAnnotations'), resize, dict(type='RandomFlip', prob=0.5), pack],
    ),
)
test_dataloader = dict(dataset=dict(pipeline=[load, resize, pack]))
val_cfg = val_dataloader = val_evaluator = None
train_cfg = dict(_delete_=True, type='IterBasedTrainLoop', max_iters=1600)
optim_wrapper = dict(
    optimizer=dict(_delete_=True, type='AdamW', lr=1e-3, weight_decay=0.05),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.2))),
)
param_scheduler = [
    dict(type='LinearLR', start_factor=0.01, end=100, by_epoch=False),
    dict(type='MultiStepLR', milestones=[1350], by_epoch=False),
]
auto_scale_lr = dict(base_batch_size=4)
default_hooks = dict(checkpoint=dict(by_epoch=False, interval=1600))
log_processor = dict(by_epoch=False)
randomness = dict(seed=0)
"""


def frames_of(source: str, timeofday: str, split: str) -> Records:
    return Domain(source, split=split, classes=CLASSES, bdd=BddFilter(timeofday)).require_frames(labelled=True)


def copy_as_coco(frames: Records, folder: Path, split: str) -> None:
    (folder / split).mkdir(parents=True)
    paths = [shutil.copy(path, folder / split) for path in frames.paths.tolist()]
    write_coco(folder / f'{split}.json', replace(frames, names=np.array([Path(path).name for path in paths])))


def film(frames: Records, folder: Path) -> None:
    """Each frame is shown for a while, as if the car stood still. A ride's frames stay together."""
    for number, paths in enumerate(np.array_split(frames.paths[np.argsort(frames.names)], VIDEOS)):
        with video_file(folder / f'drive{number:02d}.mp4', FPS) as add_frame:
            for image in map(read_image, paths.tolist()):
                for _ in range(FPS * SECONDS_SHOWN):
                    add_frame(image)


def train_with_stock_mmdetection(config: Path) -> None:
    """Its runner, data set and losses, in bf16 and channels-last order so that a CPU can do it."""
    settings = Config(read_config(config) | dict(work_dir=str(config.with_name('stock'))))
    settings.model.backbone.init_cfg = dict(type='Pretrained', checkpoint=str(config.with_name('resnet18.pth')))
    torch.save(read_checkpoint(fetch('timm/resnet18.tv_in1k')), settings.model.backbone.init_cfg.checkpoint)
    runner = Runner.from_cfg(settings)
    torch.nn.Module.to(runner.model, memory_format=torch.channels_last)
    head = runner.model.bbox_head
    runner.model.extract_feat = torch.autocast('cpu', torch.bfloat16)(runner.model.extract_feat)
    head.forward = torch.autocast('cpu', torch.bfloat16)(head.forward)
    head.register_forward_hook(lambda _head, _inputs, outputs: tuple([x.float() for x in own] for own in outputs))
    runner.train()
    shutil.copy(config.with_name('stock') / 'iter_1600.pth', config.with_name('my_detector.pth'))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--source', metavar='PATH', required=True, help='BDD100K at 640x360, or part of it')
    parser.add_argument('--out', metavar='DIR', required=True, type=Path, help='a new folder')
    args = parser.parse_args()
    for split in ('train', 'val'):
        copy_as_coco(frames_of(args.source, 'day', split), args.out / 'my_day_set', split)
    copy_as_coco(frames_of(args.source, 'night', 'val'), args.out / 'night_labels', 'val')
    film(frames_of(args.source, 'night', 'train'), args.out / 'night_videos')
    config = args.out / 'my_config.py'
    config.write_text(CONFIG.format(day=str(args.out.absolute() / 'my_day_set'), classes=tuple(CLASSES)))
    tune_process()
    train_with_stock_mmdetection(config)


if __name__ == '__main__':
    main()
