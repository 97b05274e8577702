"""The part of a detector that the paper calls its encoder."""

from collections import OrderedDict

from torch import nn

from mmnight.errors import UserError


def encoder_of(detector: nn.Module) -> nn.Sequential:
    """The backbone and the neck, as one module that shares the detector's weights and their names."""
    parts = OrderedDict((name, part) for name, part in detector.named_children() if name in ('backbone', 'neck'))
    if 'backbone' not in parts:
        raise UserError(f'{type(detector).__name__} has no backbone, so it has no encoder to adapt.')
    return nn.Sequential(parts)
