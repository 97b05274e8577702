"""The triangular cyclical learning rate (Smith, *Cyclical Learning Rates for Training Neural Networks*)."""

from collections.abc import Mapping
from typing import Any

from mmengine.optim import _ParamScheduler
from mmengine.registry import PARAM_SCHEDULERS

from mmnight.engine.optim.per_layer import DEFAULT
from mmnight.errors import UserError


@PARAM_SCHEDULERS.register_module()
class TriangularLR(_ParamScheduler):
    """Each group's rate climbs from its own to its peak in `half_cycle` iterations, falls back, and repeats.

    It equals `torch.optim.lr_scheduler.CyclicLR`. Like MMEngine's schedulers it scales the rate that it finds,
    so a warm-up can run at the same time.

    Args:
        max_lr: One peak; or, with `PerLayerLRConstructor`, one for each component and for 'default'. A component
            that has none keeps its rate. A layer whose rate is scaled down by depth has its peak scaled too.
    """

    def __init__(
        self,
        optimizer: Any,
        max_lr: float | Mapping[str, float],
        half_cycle: int,
        by_epoch: bool = False,
        **kwargs: Any,
    ) -> None:
        if by_epoch or half_cycle < 1:
            raise UserError('TriangularLR steps by iteration, and needs a half_cycle of 1 or more.')
        groups = optimizer.param_groups  # a wrapper adds one that only tracks the optimiser's own rate
        components = [group.get('component', DEFAULT) for group in groups]
        peaks = max_lr if isinstance(max_lr, Mapping) else dict.fromkeys(components, max_lr)
        if unknown := peaks.keys() - {DEFAULT, *components}:
            raise UserError(f"TriangularLR has a peak for '{min(unknown)}', which has no rate of its own.")
        rates = [group.get('component_lr', group.get('initial_lr', group['lr'])) for group in groups]
        self.peak_ratios = [
            peaks.get(name, rate) / rate if rate else 1 for name, rate in zip(components, rates, strict=True)
        ]
        self.half_cycle = half_cycle
        super().__init__(optimizer, 'lr', by_epoch=False, **kwargs)

    def _get_value(self) -> list[float]:
        now, before = self._height(self.last_step), self._height(max(0, self.last_step - 1))
        return [
            group['lr'] * (1 + (ratio - 1) * now) / (1 + (ratio - 1) * before)
            for group, ratio in zip(self.optimizer.param_groups, self.peak_ratios, strict=True)
        ]

    def _height(self, step: int) -> float:
        """0 at the foot of the triangle, and 1 at its peak."""
        return 1 - abs(step % (2 * self.half_cycle) / self.half_cycle - 1)
