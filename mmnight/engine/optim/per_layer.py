"""Discriminative fine-tuning: a learning rate for each component of a detector."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from typing import Any

from mmengine.model import is_model_wrapper
from mmengine.optim import OptimWrapper
from mmengine.registry import OPTIM_WRAPPER_CONSTRUCTORS, OPTIM_WRAPPERS, OPTIMIZERS
from torch import nn
from torch.optim import Optimizer

from mmnight.errors import UserError
from mmnight.models.paths import longest_around, require_module, within

DEFAULT = 'default'


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class PerLayerLRConstructor:
    """Builds one parameter group per component. Every parameter is in one, frozen or not, so it can be unfrozen.

    `paramwise_cfg` may hold:
        rates: A rate for each module path. The longest path wins, and the rest has the optimiser's `lr`.
        depth_decay: For a module path, the factor by which each layer's rate falls below the next one's. With
            `dict(backbone=0.5)`, a ResNet's layer4 has the whole rate, layer3 half, and the stem a sixteenth.

    Each group has a `component` (its path in `rates`, or 'default') and that component's `component_lr`.
    The log shows every group's rate as `<path>_lr`.
    """

    def __init__(self, optim_wrapper_cfg: Mapping[str, Any], paramwise_cfg: Mapping[str, Any] | None = None) -> None:
        settings = dict(paramwise_cfg or {})
        self.rates: Mapping[str, float] = settings.pop('rates', {})
        self.depth_decay: Mapping[str, float] = settings.pop('depth_decay', {})
        if settings:
            raise UserError(f'PerLayerLRConstructor takes rates and depth_decay, not {", ".join(settings)}.')
        self.wrapper = {'type': 'OptimWrapper', **optim_wrapper_cfg}
        self.optimizer = self.wrapper.pop('optimizer')

    def __call__(self, model: Any) -> OptimWrapper:
        model = model.module if is_model_wrapper(model) else model
        for path in self.rates:
            require_module(model, path, 'paramwise_cfg.rates')
        layers: dict[str, float] = {}
        for path, decay in self.depth_decay.items():
            layers |= _layer_factors(require_module(model, path, 'paramwise_cfg.depth_decay'), path, decay)

        members = defaultdict(list)
        for name, parameter in model.named_parameters():
            members[longest_around(name, self.rates) or DEFAULT, longest_around(name, layers)].append(parameter)
        groups = []
        for (component, layer), parameters in members.items():
            rate = self.rates.get(component, self.optimizer['lr'])
            label = layer if layer and not within(component, layer) else component
            lr = rate * layers.get(layer, 1)
            groups.append(dict(params=parameters, lr=lr, name=label, component=component, component_lr=rate))

        optimizer = OPTIMIZERS.build({**self.optimizer, 'params': groups})
        wrapper = OPTIM_WRAPPERS.build({**self.wrapper, 'optimizer': optimizer})
        wrapper.get_lr = partial(_rates_by_name, optimizer)  # stock wrappers report the first group's alone
        return wrapper


def _layer_factors(module: nn.Module, path: str, decay: float) -> dict[str, float]:
    """A factor for each child that has weights. Neighbours with no children, as in a stem, count as one layer."""
    children = [(name, child) for name, child in module.named_children() if any(True for _ in child.parameters())]
    factors, depth, after_leaf = {}, -1, False
    for name, child in reversed(children):
        is_leaf = next(child.children(), None) is None
        depth += not (is_leaf and after_leaf)
        factors[f'{path}.{name}'], after_leaf = decay**depth, is_leaf
    return factors


def _rates_by_name(optimizer: Optimizer) -> dict[str, list[float]]:
    return {f'{group["name"]}_lr': [group['lr']] for group in optimizer.param_groups}
