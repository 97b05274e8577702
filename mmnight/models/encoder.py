"""The part of a detector that the paper calls its encoder, and what goes into it."""

from collections import OrderedDict
from typing import Any

from torch import Tensor, nn

from mmnight.errors import UserError


def encoder_of(detector: nn.Module) -> nn.Sequential:
    """The backbone and the neck, as one module that shares the detector's weights and their names."""
    parts = OrderedDict((name, part) for name, part in detector.named_children() if name in ('backbone', 'neck'))
    if 'backbone' not in parts:
        raise UserError(f'{type(detector).__name__} has no backbone, so it has no encoder to adapt.')
    return nn.Sequential(parts)


def early_layers(detector: nn.Module) -> nn.Sequential:
    """The backbone's stem and first stage, if it is laid out like a ResNet or a CSPNeXt; else none."""
    layers = []
    for name, layer in detector.get_submodule('backbone').named_children():
        layers.append(layer)
        if name in ('layer1', 'stage1'):
            return nn.Sequential(*layers)
    return nn.Sequential()


def normalised(preprocessor: Any, pixels: Tensor) -> Tensor:
    """BGR of shape (N, 3, H, W), in the channel order and scale that a detector's `data_preprocessor` gives it."""
    pixels = pixels.float()[:, [2, 1, 0]] if preprocessor._channel_conversion else pixels.float()
    return (pixels - preprocessor.mean) / preprocessor.std if preprocessor._enable_normalize else pixels
