"""Stopping a run that has diverged, before it can replace a good checkpoint."""

from collections.abc import Mapping

from torch import Tensor

from mmnight.errors import UserError


def require_finite(tensors: Mapping[str, Tensor], iteration: int, rate_key: str = 'optim_wrapper') -> None:
    """`rate_key` is the config key whose `optimizer.lr` moved these tensors."""
    for name, tensor in tensors.items():
        if not tensor.isfinite().all():
            raise UserError(
                f'Training diverged: {name} is not finite at iteration {iteration}. Earlier checkpoints are '
                f'intact. Lower {rate_key}.optimizer.lr, lengthen schedule.warmup, or try --precision fp32.'
            )
