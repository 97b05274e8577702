"""What a team has: COCO day labels, night videos, and detectors that stock MMDetection trained."""

from functools import cache

import numpy as np
from mmengine.config import Config
from mmengine.runner import Runner

from mmnight import apis
from mmnight.config.files import read_config
from mmnight.datasets.scenes import draw_scene
from mmnight.visualization.files import video_file
from tests import formats

NAMES = {'traffic sign': 'Road Sign', 'car': 'automobile', 'person': 'walker', 'truck': 'lorry'}
CLASSES = ('lorry', 'walker', 'automobile', 'Road Sign')  # in the order of their ids
_RESNET = 'backbone=dict(depth=18, base_channels=8, frozen_stages=-1, norm_eval=False, init_cfg=None)'
_FPN = 'neck=dict(in_channels=[8, 16, 32, 64], out_channels=32)'
_HEAD = 'num_classes=4, in_channels=32, feat_channels=32, stacked_convs=1'
_KEEP = 'test_cfg=dict(score_thr=0.001, max_per_img=20)'
DETECTORS = {
    'retinanet': ('retinanet/retinanet_r50_fpn_1x_coco', f'{_RESNET}, {_FPN}, bbox_head=dict({_HEAD}), {_KEEP}'),
    'fcos': ('fcos/fcos_r50-caffe_fpn_gn-head_1x_coco', f'{_RESNET}, {_FPN}, bbox_head=dict({_HEAD}), {_KEEP}'),
    'yolof': (
        'yolof/yolof_r50-c5_8xb8-1x_coco',
        f'{_RESNET}, neck=dict(in_channels=64, out_channels=32, block_mid_channels=8), '
        f'bbox_head=dict(num_classes=4, in_channels=32), {_KEEP}',
    ),
    'faster_rcnn': (
        'faster_rcnn/faster-rcnn_r50_fpn_1x_coco',
        f'{_RESNET}, {_FPN}, rpn_head=dict(in_channels=32, feat_channels=32), roi_head=dict(bbox_roi_extractor='
        'dict(out_channels=32), bbox_head=dict(num_classes=4, in_channels=32, fc_out_channels=32)), train_cfg=dict('
        'rcnn=dict(sampler=dict(num=16))), test_cfg=dict(rpn=dict(max_per_img=20), rcnn=dict(score_thr=0.001))',
    ),
    'rtmdet': (
        'rtmdet/rtmdet_tiny_8xb32-300e_coco',
        'backbone=dict(widen_factor=0.125, init_cfg=None), neck=dict(in_channels=[32, 64, 128], out_channels=32), '
        f'bbox_head=dict({_HEAD}), {_KEEP}',
    ),
}


def write_video(path, images, fps=2):
    with video_file(path, fps) as add_frame:
        for image in images:
            add_frame(image)
    return path


def nights(count, seed):
    return [draw_scene(np.random.default_rng([seed, number]), True, 224, 128)[0] for number in range(count)]


class Team:
    def __init__(self, home):
        self.home, self.videos = home, home / 'night videos'
        splits = {'train': formats.draw(8, 1, NAMES), 'val': formats.draw(16, 2, NAMES)}
        self.day = formats.write_coco(home / 'day', splits, CLASSES[::-1])
        for number in range(3):
            write_video(self.videos / f'car {number}/ride.mp4', nights(6, number), fps=0.5)
        self.detector, self.adapted = cache(self._train_with_stock_mmdetection), cache(self._adapt)

    def flags(self, kind):
        config, checkpoint = self.detector(kind)
        given = dict(model=config, from_checkpoint=checkpoint, source=self.day, targets=[self.videos])
        return dict(given, preset='smoke', precision='fp32')

    def _adapt(self, kind):
        return apis.train('night', work_dir=self.home / f'{kind} at night', **self.flags(kind)).work_dir

    def _train_with_stock_mmdetection(self, kind):
        base, model = DETECTORS[kind]
        pad = "dict(type='Pad', size=(160, 160), pad_val=dict(img=(114, 114, 114)))," if kind == 'rtmdet' else ''
        config = formats.write_text(
            self.home / f'{kind}.py',
            f"""_base_ = 'mmdet::{base}.py'
model = dict({model})
load, pack = dict(type='LoadImageFromFile'), dict(type='PackDetInputs')
sizing = [dict(type='Resize', scale=(160, 160), keep_ratio=True), {pad}]
test_dataloader = dict(dataset=dict(pipeline=[load, *sizing, pack]))
train_dataloader = dict(batch_size=2, num_workers=0, persistent_workers=False, pin_memory=False, dataset=dict(
    data_root={str(self.day)!r}, ann_file='annotations/instances_train2017.json', data_prefix=dict(img='train2017'),
    metainfo=dict(classes={CLASSES}), pipeline=[load, dict(type='LoadAnnotations'), *sizing, pack]))
""",
        )
        short = dict(val_cfg=None, val_dataloader=None, val_evaluator=None, custom_hooks=[], param_scheduler=None)
        short |= dict(train_cfg=dict(by_epoch=True, max_epochs=10), randomness=dict(seed=0), log_level='ERROR')
        short |= dict(default_hooks=dict(checkpoint=dict(type='CheckpointHook', interval=10)))
        short |= dict(optim_wrapper=dict(optimizer=dict(type='AdamW', lr=3e-3)), experiment_name=kind)
        Runner.from_cfg(Config(read_config(config) | short | dict(work_dir=str(self.home / kind)))).train()
        return config, self.home / kind / 'epoch_10.pth'
