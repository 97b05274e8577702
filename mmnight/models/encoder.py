"""The part of a detector that the paper calls its encoder, and what goes into it."""

import hashlib
from collections import OrderedDict
from typing import Any

from mmdet.models.backbones import CSPNeXt, ResNet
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
    layers = OrderedDict[str, nn.Module]()
    for name, layer in detector.get_submodule('backbone').named_children():
        layers[name] = layer
        if name in ('layer1', 'stage1'):
            return nn.Sequential(layers)
    return nn.Sequential()


def early_hash(detector: nn.Module) -> str:
    tensors = (t for t in early_layers(detector).state_dict().values() if t.is_floating_point())
    return hashlib.sha256(b''.join(t.cpu().float().contiguous().numpy().tobytes() for t in tensors)).hexdigest()[:16]


def can_share_early_layers(detector: Any) -> bool:
    """Whether the backbone is known to run them in a row, and to use only the last one's output."""
    forward = type(detector.backbone).forward
    return forward is ResNet.forward or (forward is CSPNeXt.forward and 0 not in detector.backbone.out_indices)


def take_out_early_layers(detector: Any) -> nn.Sequential:
    """From now on, the detector takes their output in place of an image."""
    layers = early_layers(detector)
    for name, _ in layers.named_children():
        setattr(detector.backbone, name, nn.Identity())
    return layers


def normalised(preprocessor: Any, pixels: Tensor) -> Tensor:
    """BGR of shape (N, 3, H, W), in the channel order and scale that a detector's `data_preprocessor` gives it."""
    pixels = pixels.float()[:, [2, 1, 0]] if preprocessor._channel_conversion else pixels.float()
    return (pixels - preprocessor.mean) / preprocessor.std if preprocessor._enable_normalize else pixels
