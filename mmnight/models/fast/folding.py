"""Folding a batch normalisation into the convolution before it, whenever it uses its running statistics.

The scale then costs a pass over the weights, where it took one over the feature map in each direction.
"""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import torch
from mmcv.cnn import ConvModule
from mmdet.models.backbones.resnet import BasicBlock, Bottleneck, ResNet
from mmdet.models.necks import DilatedEncoder
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm


def fold_norms(model: nn.Module) -> None:
    """Each forward pass folds anew, so that gradients reach both layers and either may change or change its mode."""
    for conv, norm in _foldable(model):
        conv.forward, norm.forward = partial(_convolve, conv, norm), partial(_normalise, norm)


@torch.no_grad()
def fold_norms_for_good(model: nn.Module) -> None:
    """For a model that will only predict. Its results are those of `fold_norms`, bit for bit."""
    for conv, norm in _foldable(model):
        conv.weight, conv.bias = map(nn.Parameter, _folded(conv, norm))
        norm.forward = partial(_normalise, norm)


def _folded(conv: Any, norm: Any) -> tuple[Tensor, Tensor]:
    scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
    shift = -norm.running_mean if conv.bias is None else conv.bias - norm.running_mean
    return conv.weight * scale[:, None, None, None], norm.bias + scale * shift


def _convolve(conv: Any, norm: Any, x: Tensor) -> Tensor:
    return conv._conv_forward(x, *((conv.weight, conv.bias) if norm.training else _folded(conv, norm)))


def _normalise(norm: Any, x: Tensor) -> Tensor:
    return type(norm).forward(norm, x) if norm.training else x


def _foldable(model: nn.Module) -> list[tuple[Any, Any]]:
    pairs = [
        (conv, norm)
        for module in model.modules()
        for conv, norm in _in_a_row(module)
        if type(conv) is nn.Conv2d and isinstance(norm, _BatchNorm) and norm.affine and norm.track_running_stats
    ]
    uses = Counter(module for _, module in model.named_modules(remove_duplicate=False))
    return [(conv, norm) for conv, norm in pairs if uses[conv] == uses[norm] == 1]  # RTMDet shares convolutions


def _in_a_row(module: Any) -> Iterator[tuple[Any, Any]]:
    """The layers of which one feeds only the next. Only these types' own `forward` is known to work so."""
    if type(module) in (ResNet, BasicBlock, Bottleneck):
        for number in (1, 2, 3):
            if hasattr(module, f'norm{number}_name'):
                yield getattr(module, f'conv{number}'), getattr(module, f'norm{number}')
        if getattr(module, 'downsample', None) is not None:
            yield from pairwise(module.downsample)
    elif type(module) is ConvModule and module.order[:2] == ('conv', 'norm'):
        yield module.conv, module.norm
    elif type(module) is DilatedEncoder:
        yield from ((module.lateral_conv, module.lateral_norm), (module.fpn_conv, module.fpn_norm))
