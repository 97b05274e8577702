"""Choosing an image's domain from its looks."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

import torch
from torch import Tensor, nn

from mmnight.methods.looks import looks_of
from mmnight.methods.routing import discriminant
from mmnight.models.encoder import early_hash
from mmnight.models.thumbnails import Thumbnails

SOURCE = ''  # the key of its statistics, since a later config may give it another name
_THUMBNAIL_SHRINKAGE = 0.03


class Statistics(TypedDict, total=False):
    """Of one domain's training images."""

    layers: str  # a hash of the weights that they were taken with
    view: str  # and one of how the images were resized and padded
    # From the detector's own features:
    looks: Tensor  # a row for each, in the order of their files
    weights: Tensor  # with `bias`, the domain's score among the checkpoint's others
    bias: float
    # Or from thumbnails:
    mean: Tensor
    covariance: Tensor


def stored_statistics(meta: Mapping[str, Any]) -> dict[str, Statistics]:
    return meta.get('looks', meta.get('routing', {}))  # its key in 0.4.0


def from_thumbnails(statistics: Statistics) -> bool:
    return 'mean' in statistics


def keys_of(domains: Sequence[str]) -> list[str]:
    return [SOURCE, *domains[1:]]


def lacking(domains: Sequence[str], stored: Mapping[str, Statistics]) -> list[str]:
    return [name for name, key in zip(domains, keys_of(domains), strict=True) if key not in stored]


class Router(nn.Module):
    def __init__(self, detector: nn.Module, statistics: Mapping[str, Statistics]) -> None:
        super().__init__()
        self.domains, each = list(statistics), list(statistics.values())
        self.thumbnails = Thumbnails(detector) if from_thumbnails(each[0]) else None
        if self.thumbnails:
            means, covariances = [own['mean'] for own in each], [own['covariance'] for own in each]
            self.weights, self.biases = discriminant(means, covariances, _THUMBNAIL_SHRINKAGE)
        else:
            self.weights = torch.stack([own['weights'] for own in each])
            self.biases = torch.tensor([own['bias'] for own in each])

    @classmethod
    def of(cls, detector: nn.Module, domains: Sequence[str], stored: Mapping[str, Statistics]) -> 'Router | None':
        """None unless there are several domains, and each has statistics of the early layers as they are now."""
        if len(domains) < 2 or lacking(domains, stored):
            return None
        statistics = {name: stored[key] for name, key in zip(domains, keys_of(domains), strict=True)}
        current = {own['layers'] for own in statistics.values()} == {early_hash(detector)}
        return cls(detector, statistics) if current else None

    def forward(self, pixels: Sequence[Tensor], features: Tensor) -> Tensor:
        """(N, K) scores of the domains, from N images and the output of the detector's early layers."""
        looks = torch.stack([self.thumbnails(image) for image in pixels]) if self.thumbnails else looks_of(features)
        return nn.functional.linear(looks.cpu(), self.weights, self.biases)

    @torch.no_grad()
    def choose(self, pixels: Sequence[Tensor], features: Tensor) -> list[str]:
        return [self.domains[best] for best in self(pixels, features).argmax(dim=1).tolist()]
