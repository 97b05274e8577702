"""Putting the fast parts into a detector, wherever it has exactly the stock part that each one equals."""

from functools import partial
from typing import Any

from mmcv.ops import RoIAlign
from mmdet.models.dense_heads import RPNHead
from mmdet.models.task_modules import BboxOverlaps2D, RandomSampler
from torch import Tensor, nn

from mmnight.models.fast.overlaps import overlaps
from mmnight.models.fast.roi_align import roi_align
from mmnight.models.fast.rpn import SampledRPNHead


def swap_in_fast_parts(detector: nn.Module) -> None:
    module: Any
    for module in detector.modules():
        if type(module) is RoIAlign and module.pool_mode == 'avg':
            module.forward = partial(_roi_align, module)
        elif type(module) is RPNHead and module.num_convs == 1 and _samples_by_iou(module):
            module.__class__ = SampledRPNHead
            module.assigner.iou_calculator = overlaps


def _samples_by_iou(rpn: Any) -> bool:
    calculator = getattr(getattr(rpn, 'assigner', None), 'iou_calculator', None)
    return type(calculator) is BboxOverlaps2D and type(rpn.sampler) is RandomSampler


def _roi_align(layer: Any, features: Tensor, rois: Tensor) -> Tensor:
    return (RoIAlign.forward if features.is_cuda or len(rois) == 0 else roi_align)(layer, features, rois)
