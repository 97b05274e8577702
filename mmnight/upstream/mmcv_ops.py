"""Stands in for the compiled `mmcv._ext`: the five ops that our detectors call, from torchvision and torch.

The signatures are mmcv's, so results are written into the output tensors given. Every op computes in fp32.
"""

from collections.abc import Callable
from typing import NoReturn

import torch
import torchvision
from torch import Tensor

from mmnight.errors import UserError

_AVERAGE_POOLING = 1


def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
    boxes = boxes.float() + boxes.new_tensor([0, 0, offset, offset]) if offset else boxes.float()
    return torchvision.ops.nms(boxes, scores.float(), iou_threshold)


def roi_align_forward(
    features: Tensor,
    rois: Tensor,
    output: Tensor,
    argmax_y: Tensor,
    argmax_x: Tensor,
    *,
    aligned_height: int,
    aligned_width: int,
    spatial_scale: float,
    sampling_ratio: int,
    pool_mode: int,
    aligned: bool,
) -> None:
    if pool_mode != _AVERAGE_POOLING:
        _refuse("roi_align with pool_mode='max'")
    size = (aligned_height, aligned_width)
    output.copy_(
        torchvision.ops.roi_align(features.float(), rois.float(), size, spatial_scale, sampling_ratio, aligned)
    )


def roi_align_backward(
    grad_output: Tensor,
    rois: Tensor,
    argmax_y: Tensor,
    argmax_x: Tensor,
    grad_input: Tensor,
    *,
    aligned_height: int,
    aligned_width: int,
    spatial_scale: float,
    sampling_ratio: int,
    pool_mode: int,
    aligned: bool,
) -> None:
    geometry = (spatial_scale, aligned_height, aligned_width, *grad_input.shape, sampling_ratio, aligned)
    grad_input.copy_(torch.ops.torchvision._roi_align_backward(grad_output.float(), rois.float(), *geometry))


def _focal_loss(logits: Tensor, labels: Tensor, weight: Tensor, gamma: float, alpha: float) -> Tensor:
    """The loss of each of the (N, C) logits. Label C is the background; `weight` is empty or per class."""
    classes = logits.shape[1]
    targets = torch.nn.functional.one_hot(labels, classes + 1)[:, :classes].float()
    loss = torchvision.ops.sigmoid_focal_loss(logits, targets, alpha, gamma)
    if weight.numel():
        loss = loss * torch.cat([weight, weight.new_ones(1)])[labels, None]
    return loss


def sigmoid_focal_loss_forward(
    logits: Tensor, labels: Tensor, weight: Tensor, output: Tensor, *, gamma: float, alpha: float
) -> None:
    output.copy_(_focal_loss(logits.float(), labels, weight, gamma, alpha))


def sigmoid_focal_loss_backward(
    logits: Tensor, labels: Tensor, weight: Tensor, grad_input: Tensor, *, gamma: float, alpha: float
) -> None:
    with torch.enable_grad():
        logits = logits.detach().float().requires_grad_()
        loss = _focal_loss(logits, labels, weight, gamma, alpha).sum()
    grad_input.copy_(torch.autograd.grad(loss, logits)[0])


def _refuse(op: str) -> NoReturn:
    raise UserError(
        f'This model needs the compiled mmcv op {op}, which mmcv-lite lacks. Install full mmcv 2.1: '
        'https://mmcv.readthedocs.io/en/latest/get_started/installation.html'
    )


def __getattr__(name: str) -> Callable[..., NoReturn]:
    """mmcv checks on import that every op exists, so the others exist too, and refuse when called."""
    if name.startswith('__'):
        raise AttributeError(name)
    return lambda *args, **kwargs: _refuse(name)
