"""RoIAlign as weighted sums of whole pixels. torchvision's CPU kernel takes one channel at a time, on one thread."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional


class _Taps(NamedTuple):
    """Along one axis, the pixels that each of the (R, bins) bins averages: `span` of them, from `first`."""

    first: Tensor
    span: Tensor
    weights: Tensor  # (R, bins, the largest span)


def roi_align(layer: Any, features: Tensor, rois: Tensor) -> Tensor:
    """As mmcv's `RoIAlign` with average pooling: (N, C, H, W) features and (R, 5) RoIs give (R, C, rows, columns)."""
    _, channels, height, width = features.shape
    corners = rois[:, 1:].float() * layer.spatial_scale - 0.5 * layer.aligned
    sides = (corners[:, 2:] - corners[:, :2]).clamp(min=0 if layer.aligned else 1)
    y = _taps(corners[:, 1], sides[:, 1], layer.output_size[0], layer.sampling_ratio, height)
    x = _taps(corners[:, 0], sides[:, 0], layer.output_size[1], layer.sampling_ratio, width)

    # Bilinear weights are separable, so a bin's are the outer product of its row's taps and its column's.
    shape = (len(rois), *layer.output_size)
    counts = (y.span[:, :, None] * x.span[:, None]).flatten()
    starts, bins = counts.cumsum(0) - counts, torch.repeat_interleave(counts)

    def of_bins(values: Tensor) -> Tensor:
        return values.expand(shape).flatten().index_select(0, bins)

    place, across = torch.arange(len(bins)) - starts.index_select(0, bins), of_bins(x.span[:, None])
    down = place // across
    right = place - down * across
    corner = (rois[:, 0, None, None].long() * height + y.first[:, :, None]) * width + x.first[:, None]
    y_rows, x_rows = (torch.arange(taps.span.numel()).view_as(taps.span) * taps.weights.shape[2] for taps in (y, x))
    weights = y.weights.take(of_bins(y_rows[:, :, None]) + down) * x.weights.take(of_bins(x_rows[:, None]) + right)

    pixels = features.permute(0, 2, 3, 1).reshape(-1, channels)
    pooled = _WeightedSums.apply(pixels, of_bins(corner) + down * width + right, weights, starts, bins)
    return pooled.view(*shape, channels).permute(0, 3, 1, 2)


def _taps(start: Tensor, length: Tensor, bins: int, samples: int, size: int) -> _Taps:
    """Each bin is the mean of `samples` evenly spaced bilinear samples or, if that is 0, of one for each pixel."""
    step = (length / bins)[:, None, None]
    grid = torch.full_like(step, samples) if samples > 0 else step.ceil()
    sample = torch.arange(max(1, int(grid.max())))
    at = start[:, None, None] + step * torch.arange(bins)[:, None] + (sample + 0.5) * step / grid.clamp(min=1)
    share = ((sample < grid) & (at >= -1) & (at <= size)) / grid.clamp(min=1)
    at = torch.where(sample < grid, at, at[..., :1]).clamp(0, size - 1)
    low = at.long()
    high, first = (low + 1).clamp(max=size - 1), low[..., :1]
    span = high.amax(dim=2) - first[..., 0] + 1
    weights = at.new_zeros(*span.shape, int(span.max()))
    weights.scatter_add_(2, low - first, share * (1 - (at - low))).scatter_add_(2, high - first, share * (at - low))
    return _Taps(first[..., 0], span, weights)


class _WeightedSums(torch.autograd.Function):
    """A sparse matrix times (P, C) pixels. Its transpose, for the gradient, is the same kind of sum."""

    @staticmethod
    def forward(context: Any, pixels: Tensor, taken: Tensor, weights: Tensor, starts: Tensor, bins: Tensor) -> Tensor:
        context.save_for_backward(taken, weights, bins)
        context.pixels = len(pixels)
        return functional.embedding_bag(taken, pixels, starts, mode='sum', per_sample_weights=weights)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        taken, weights, bins = context.saved_tensors
        order, counts = taken.int().argsort(stable=True), taken.bincount(minlength=context.pixels)
        sums = functional.embedding_bag(
            bins[order],
            gradients[0].contiguous(),
            counts.cumsum(0) - counts,
            mode='sum',
            per_sample_weights=weights[order],
        )
        return sums, None, None, None, None
