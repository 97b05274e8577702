"""Each domain's small corrections to a detector whose own weights never change."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from mmnight.errors import UserError
from mmnight.models.encoder import early_layers
from mmnight.models.paths import longest_around, require_module

Ranks = Mapping[str, int | None]  # by module path; None is full rank


class Correction(nn.Module):
    """What is added to one tensor. It starts at zero, and has low rank if that takes fewer numbers.

    A low-rank one is scaled so that its first steps are as large as full fine-tuning's at the same rate.
    """

    def __init__(self, weight: Tensor, rank: int | None) -> None:
        super().__init__()
        outputs, inputs = len(torch.atleast_1d(weight)), math.prod(weight.shape[1:])
        self.low_rank = rank is not None and rank * (outputs + inputs) < outputs * inputs
        if rank is None or not self.low_rank:
            self.delta = nn.Parameter(torch.zeros_like(weight))
            return
        self.down = nn.Parameter(torch.randn(rank, inputs) / math.sqrt(inputs))
        self.up = nn.Parameter(torch.zeros(outputs, rank))
        self.scale = math.sqrt(inputs / rank)

    def forward(self, weight: Tensor) -> Tensor:
        if not self.low_rank:
            return weight + self.delta
        with torch.autocast(weight.device.type, enabled=False):
            product = (self.scale * self.up) @ self.down
        return weight + product.view(weight.movedim(1, -1).shape).movedim(-1, 1)  # in channels-last order


class Adapter(nn.Module):
    """A `Correction` for each weight under the paths in `ranks`, at that weight's own path.

    The early layers get none: they are what routing looks at.
    """

    def __init__(self, detector: nn.Module, ranks: Ranks) -> None:
        super().__init__()
        for path in ranks:
            require_module(detector, path, 'adapters')
        shared = set(early_layers(detector).parameters())
        for name, weight in detector.named_parameters():
            if (path := longest_around(name, ranks)) and weight not in shared:
                *owners, key = name.split('.')
                module: nn.Module = self
                for owner in owners:
                    module = module._modules.setdefault(owner, nn.Module())  # type: ignore[assignment]
                module.add_module(key, Correction(weight, ranks[path]))

    def corrected(self, detector: nn.Module) -> dict[str, Tensor]:
        corrections = ((name, module) for name, module in self.named_modules() if isinstance(module, Correction))
        return {name: correction(detector.get_parameter(name)) for name, correction in corrections}


class Adapters(nn.ModuleDict):
    """By domain. Every image that is trained on, or that names no domain, goes through the one that is `learning`."""

    def __init__(self, detector: nn.Module, domains: Mapping[str, Ranks], learning: str | None) -> None:
        super().__init__({name: Adapter(detector, ranks) for name, ranks in domains.items()})
        self.learning = learning
        for name, adapter in self.items():
            adapter.requires_grad_(name == learning)


def attach_adapters(detector: nn.Module, domains: Mapping[str, Ranks], learning: str | None = None) -> None:
    detector.adapters = Adapters(detector, domains, learning)
    detector.forward = partial(_forward, detector)


def fold_adapter(detector: Any, domain: str | None) -> None:
    """Leave a plain detector, with that domain's corrections in its weights if it has any."""
    if hasattr(detector, 'adapters'):
        with torch.no_grad():
            for name, weight in _weights_of(detector, domain).items():
                detector.get_parameter(name).copy_(weight)
        del detector.adapters, detector.forward


def _weights_of(detector: Any, domain: str | None) -> dict[str, Tensor]:
    return detector.adapters[domain].corrected(detector) if domain in detector.adapters else {}


def _forward(detector: Any, inputs: Tensor, data_samples: Any, mode: str = 'tensor') -> Any:
    for sample in data_samples:
        if detector.adapters.learning and (mode == 'loss' or 'domain' not in sample):
            sample.set_metainfo(dict(domain=detector.adapters.learning))
    domain, *others = {sample.get('domain') for sample in data_samples}
    if others:
        raise UserError('A detector with adapters takes one domain at a time.')
    with _in_place_of_own(detector, _weights_of(detector, domain)):
        return type(detector).forward(detector, inputs, data_samples, mode)


@contextmanager
def _in_place_of_own(detector: nn.Module, weights: Mapping[str, Tensor]) -> Iterator[None]:
    places = [(detector.get_submodule(path)._parameters, key) for path, _, key in (n.rpartition('.') for n in weights)]
    own = [parameters[key] for parameters, key in places]

    def put(tensors: Any) -> None:
        for (parameters, key), tensor in zip(places, tensors, strict=True):
            parameters[key] = tensor

    put(weights.values())
    try:
        yield
    finally:
        put(own)
