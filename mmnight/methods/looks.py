"""An image's looks: what its early features say of its light and its textures."""

import math

import torch
from torch import Tensor

_MOST_CHANNELS = 64
_ROOT_STEPS = 12
_LEAST_TRACE = 1e-6  # a blank image has no covariance


def looks_of(features: Tensor) -> Tensor:
    """From (N, C, H, W) to (N, D): each channel's mean and its slope from top to bottom, and their covariance's root.

    The root gives faint textures a say beside strong edges.
    """
    step = math.ceil(int(features.shape[1]) / _MOST_CHANNELS)
    cells = features[:, ::step].permute(0, 2, 3, 1).float()
    rows = cells.mean(dim=2)
    means, depths = rows.mean(dim=1), torch.ones_like(rows).cumsum(dim=1)
    slopes = (rows * (depths / depths.mean(dim=1, keepdim=True) - 1)).mean(dim=1)
    centred = cells.flatten(1, 2) - means[:, None]
    root = _square_root(centred.transpose(1, 2) @ centred / torch._shape_as_tensor(centred)[1])
    upper = torch.ones(channels := int(root.shape[1]), channels).triu().flatten().nonzero()[:, 0]
    return torch.cat([means, slopes, root.flatten(1).index_select(1, upper.to(root.device))], dim=1)


def _square_root(covariances: Tensor) -> Tensor:
    """By Newton and Schulz's iteration, since ONNX has no eigendecomposition."""
    identity = torch.eye(int(covariances.shape[1]), device=covariances.device)
    traces = (covariances * identity).sum(dim=(1, 2), keepdim=True) + _LEAST_TRACE
    root, inverse, three_halves = covariances / traces, identity, 1.5 * identity
    for _ in range(_ROOT_STEPS):
        step = three_halves.sub(inverse @ root, alpha=0.5)
        root, inverse = root @ step, step @ inverse
    return root * traces.sqrt()
