"""MMDetection's own detectors, from its own configs, at a size that takes a step in milliseconds."""

from functools import cache
from pathlib import Path

import mmdet
import torch
from mmengine.config import Config
from mmengine.registry import DefaultScope
from mmengine.structures import InstanceData

import mmnight.plugin  # noqa: F401
from mmnight.config.merging import nested_dicts
from mmnight.engine.teacher import packed
from mmnight.models.building import build_model

CONFIGS = {
    'retinanet': 'retinanet/retinanet_r50_fpn_1x_coco',
    'fcos': 'fcos/fcos_r50-caffe_fpn_gn-head_1x_coco',
    'rtmdet': 'rtmdet/rtmdet_tiny_8xb32-300e_coco',
    'yolof': 'yolof/yolof_r50-c5_8xb8-1x_coco',
    'atss': 'atss/atss_r50_fpn_1x_coco',
    'gfl': 'gfl/gfl_r50_fpn_1x_coco',
    'vfnet': 'vfnet/vfnet_r50_fpn_1x_coco',
    'tood': 'tood/tood_r50_fpn_1x_coco',
    'yolox': 'yolox/yolox_tiny_8xb8-300e_coco',
    'ssd': 'ssd/ssdlite_mobilenetv2-scratch_8xb24-600e_coco',
    'centernet': 'centernet/centernet_r18_8xb16-crop512-140e_coco',
    'autoassign': 'autoassign/autoassign_r50-caffe_fpn_1x_coco',
    'free_anchor': 'free_anchor/freeanchor_r50_fpn_1x_coco',
    'fsaf': 'fsaf/fsaf_r50_fpn_1x_coco',
    'faster_rcnn': 'faster_rcnn/faster-rcnn_r50_fpn_1x_coco',
    'cascade_rcnn': 'cascade_rcnn/cascade-rcnn_r50_fpn_1x_coco',
    'detr': 'detr/detr_r50_8xb2-150e_coco',
    'ddq': 'ddq/ddq-detr-4scale_r50_8xb2-12e_coco',
    'dino': 'dino/dino-4scale_r50_8xb2-12e_coco',
}
_SMALL = dict(num_classes=3, stacked_convs=1, fc_out_channels=16, feedforward_channels=16, num_layers=2)
_SMALL |= dict(num_queries=30, nms_pre=100, max_per_img=30, num_dn_queries=4)
_WIDTHS = ('in_channels', 'out_channels', 'feat_channels', 'block_mid_channels')


@cache
def _config(kind):
    return Config.fromfile(Path(mmdet.__file__).parent / f'.mim/configs/{CONFIGS[kind]}.py')


def settings(kind):
    model = _config(kind).to_dict()['model']
    model['data_preprocessor'].pop('batch_augments', None)
    narrow = model['backbone']['type'] == 'ResNet' and model['backbone']['depth'] == 50
    for part in nested_dicts(model):
        part.update({key: min(part[key], most) for key, most in _SMALL.items() if key in part})
        for key in part.keys() & _WIDTHS if narrow and 'decoder' not in model else ():
            part[key] = [width // 32 for width in part[key]] if isinstance(part[key], list) else 32
    if narrow:
        model['backbone'].update(depth=18, base_channels=8, stem_channels=8, frozen_stages=-1)
        widths = [8 << stage for stage in model['backbone']['out_indices']]
        model['neck']['in_channels'] = widths if isinstance(model['neck']['in_channels'], list) else widths[0]
    if kind == 'yolof':
        model['bbox_head']['type'] = 'StableYOLOFHead'  # as `--model` has it
    return model


def build(model):
    torch.manual_seed(0)
    with DefaultScope.overwrite_default_scope('mmdet'):
        detector = build_model(model)
    if hasattr(detector, 'level_embed'):
        torch.nn.init.normal_(detector.level_embed)
    return detector


def batch(detector, *labels, height=128, width=192):
    """An image of noise for each pair of boxes and ignore regions."""
    images = torch.randint(256, (len(labels), height, width, 3), generator=torch.Generator().manual_seed(0)).byte()
    inputs, samples = zip(*(packed(image.numpy()) for image in images), strict=True)
    for sample, own in zip(samples, labels, strict=True):
        sample.gt_instances, sample.ignored_instances = (
            InstanceData(bboxes=torch.tensor(boxes).float().view(-1, 4), labels=torch.ones(len(boxes)).long())
            for boxes in own
        )
    return detector.data_preprocessor(dict(inputs=list(inputs), data_samples=list(samples)), True)


def total_loss(detector, *labels):
    torch.manual_seed(0)
    return detector.parse_losses(detector(**batch(detector, *labels), mode='loss'))[0]
