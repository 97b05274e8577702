"""Each domain's small corrections to a detector whose own weights never change."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd import Variable
from torch.autograd.graph import register_multi_grad_hook
from torch.utils._pytree import tree_leaves

from mmnight.errors import UserError
from mmnight.models.encoder import early_layers
from mmnight.models.paths import longest_around, require_module
from mmnight.upstream.checkpointing import non_reentrant

Ranks = Mapping[str, int | None]  # by module path; None is full rank


class FullRank(nn.Module):
    """What is added to one tensor. It starts at zero."""

    def __init__(self, weight: Tensor, learning: bool) -> None:
        super().__init__()
        self.delta = nn.Parameter(torch.zeros_like(weight), requires_grad=learning)

    def forward(self, weight: Tensor) -> Tensor:
        return weight + self.delta


class LowRank(nn.Module):
    """The same as the product `up @ down`. While it is learning, what trains is a `residual` of full rank."""

    up: Tensor  # (outputs, rank)
    down: Tensor  # (rank, inputs), in channels-last order

    def __init__(self, weight: Tensor, rank: int, learning: bool) -> None:
        super().__init__()
        self.register_buffer('up', torch.zeros(len(weight), rank))
        self.register_buffer('down', torch.zeros(rank, weight[0].numel()))
        self.residual: Any = nn.Parameter(torch.zeros(len(weight), weight[0].numel())) if learning else None

    def forward(self, weight: Tensor) -> Tensor:
        return weight + self._whole().view(weight.movedim(1, -1).shape).movedim(-1, 1)

    @torch.no_grad()
    def cut_back(self) -> None:
        """Leave the nearest correction of this rank."""
        up, down = self._nearest()
        self.residual.copy_(up @ down - self.up @ self.down)

    @torch.no_grad()
    def settle(self) -> None:
        """The same, with all of it in the two factors."""
        self.up, self.down = self._nearest()
        self.residual.zero_()

    def _whole(self) -> Tensor:
        with torch.autocast(self.up.device.type, enabled=False):
            return self.up @ self.down if self.residual is None else self.up @ self.down + self.residual

    def _nearest(self) -> tuple[Tensor, Tensor]:
        whole = self._whole()
        up = torch.linalg.eigh((whole @ whole.T).double()).eigenvectors[:, -len(self.down) :].float().contiguous()
        return up, up.T @ whole


def _correction(weight: Tensor, rank: int | None, learning: bool) -> nn.Module:
    """Of low rank if that takes fewer numbers."""
    if rank is None or weight.ndim < 2 or rank * (len(weight) + weight[0].numel()) >= weight.numel():
        return FullRank(weight, learning)
    return LowRank(weight, rank, learning)


def without_residuals(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Once an adapter has settled they are zero, and as large as the detector."""
    return {name: t for name, t in weights.items() if not (name.startswith('adapters.') and name.endswith('.residual'))}


def with_residuals(detector: nn.Module, weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    own = detector.state_dict()
    return {name: torch.zeros_like(own[name]) for name in own.keys() - without_residuals(own).keys()} | dict(weights)


class Adapter(nn.Module):
    """A correction for each weight under the paths in `ranks`, at that weight's own path.

    The early layers get none: they are what routing looks at.
    """

    def __init__(self, detector: nn.Module, ranks: Ranks, learning: bool) -> None:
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
                module.add_module(key, _correction(weight, ranks[path], learning))

    def corrected(self, detector: nn.Module) -> dict[str, Tensor]:
        corrections = (
            (name, module) for name, module in self.named_modules() if isinstance(module, FullRank | LowRank)
        )
        return {name: correction(detector.get_parameter(name)) for name, correction in corrections}


class Adapters(nn.ModuleDict):
    """By domain. Every image that is trained on, or that names no domain, goes through the one that is `learning`."""

    def __init__(self, detector: nn.Module, domains: Mapping[str, Ranks], learning: str | None) -> None:
        super().__init__({name: Adapter(detector, ranks, name == learning) for name, ranks in domains.items()})
        self.learning = learning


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
    weights = _weights_of(detector, domain)
    with _in_place_of_own(detector, weights), non_reentrant():
        outputs = type(detector).forward(detector, inputs, data_samples, mode)
    _in_place_during_backward(detector, weights, outputs)
    return outputs


@contextmanager
def _in_place_of_own(detector: nn.Module, weights: Mapping[str, Tensor]) -> Iterator[None]:
    """A layer finds an attribute of its own before a parameter, so `parameters` and `state_dict` stay as they are."""
    places = [(vars(detector.get_submodule(path)), key) for path, _, key in (n.rpartition('.') for n in weights)]
    for (attributes, key), weight in zip(places, weights.values(), strict=True):
        attributes[key] = weight
    try:
        yield
    finally:
        for attributes, key in places:
            attributes.pop(key, None)


def _in_place_during_backward(detector: nn.Module, weights: Mapping[str, Tensor], outputs: Any) -> None:
    """Activation checkpointing runs layers again in the backward pass, where they must find the same weights."""

    def on_first_gradient(_gradient: Any) -> None:
        stack = ExitStack()  # a pass that fails drops its callbacks, and that closes the context too
        stack.enter_context(_in_place_of_own(detector, weights))
        Variable._execution_engine.queue_callback(stack.close)

    if tensors := [leaf for leaf in tree_leaves(outputs) if isinstance(leaf, Tensor) and leaf.requires_grad]:
        register_multi_grad_hook(tensors, on_first_gradient, mode='any')
