"""Choosing an image's domain from the early features of a thumbnail."""

import copy
import hashlib
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

import torch
from torch import Tensor, nn

from mmnight.methods.routing import discriminant
from mmnight.models.encoder import early_layers, normalised

SOURCE = ''  # the key of its statistics, since a later config may give it another name
_THUMBNAIL = (72, 128)


class Statistics(TypedDict):
    """Of one domain's looks."""

    mean: Tensor
    covariance: Tensor
    layers: str  # a hash of the weights that they were taken with


class Looks(nn.Module):
    """From (3, H, W) BGR pixels to each early channel's mean over the upper and the lower half, and its spread."""

    def __init__(self, detector: Any) -> None:
        super().__init__()
        self.layers, self.preprocessor = copy.deepcopy(early_layers(detector)), detector.data_preprocessor
        tensors = (
            t.cpu().float().contiguous().numpy() for t in self.layers.state_dict().values() if t.is_floating_point()
        )
        self.hash = hashlib.sha256(b''.join(tensor.tobytes() for tensor in tensors)).hexdigest()[:16]
        self.layers.eval()

    def forward(self, pixels: Tensor) -> Tensor:
        sides = torch._shape_as_tensor(pixels)  # which a trace follows
        for axis, cells in enumerate(_THUMBNAIL, start=1):  # two samples a cell, each way
            pixels = pixels.index_select(axis, (2 * torch.arange(2 * cells) + 1) * sides[axis] // (4 * cells))
        thumbnail = nn.functional.avg_pool2d(pixels[None].to(next(self.layers.parameters()).device).float(), 2)
        features = self.layers(normalised(self.preprocessor, thumbnail))[0]
        halves = (half.mean(dim=(1, 2)) for half in features.chunk(2, dim=1))
        return torch.cat([*halves, features.flatten(1).std(dim=1)]).cpu()

    def statistics(self, looks: Sequence[Tensor]) -> Statistics:
        rows = torch.stack([*looks])
        return Statistics(mean=rows.mean(dim=0), covariance=rows.T.cov(correction=0), layers=self.hash)


class Router(nn.Module):
    def __init__(self, looks: Looks, statistics: Mapping[str, Statistics]) -> None:
        super().__init__()
        self.looks, self.domains = looks, list(statistics)
        self.weights, self.biases = discriminant(
            *([own[key] for own in statistics.values()] for key in ('mean', 'covariance'))
        )

    @classmethod
    def of(cls, detector: nn.Module, domains: Sequence[str], stored: Mapping[str, Statistics]) -> 'Router | None':
        """None unless there are several domains, and each has statistics of the early layers as they are now."""
        if len(domains) < 2 or not all(key in stored for key in (SOURCE, *domains[1:])):
            return None
        looks = Looks(detector)
        statistics = {domains[0]: stored[SOURCE]} | {name: stored[name] for name in domains[1:]}
        return cls(looks, statistics) if all(own['layers'] == looks.hash for own in statistics.values()) else None

    def forward(self, pixels: Tensor) -> Tensor:
        """A score for each domain."""
        return nn.functional.linear(self.looks(pixels), self.weights, self.biases)

    @torch.no_grad()
    def choose(self, pixels: Tensor) -> str:
        return self.domains[int(self(pixels).argmax())]
