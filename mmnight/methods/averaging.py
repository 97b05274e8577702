"""The one weight average (eq. 1): it moves the key, the detector's encoder and the query."""

from itertools import compress

import torch
from torch import nn


@torch.no_grad()
def average_into(target: nn.Module, source: nn.Module, momentum: float) -> None:
    """target = momentum * target + (1 - momentum) * source, for two modules of one architecture.

    Float buffers are averaged like weights, and integer counters are copied. Momentum 0 is an exact copy,
    and a tensor that is equal in both, such as a frozen one, stays bit-identical.
    """
    olds, news = ([*module.parameters(), *module.buffers()] for module in (target, source))
    floats = [old.is_floating_point() for old in olds]
    if momentum:
        torch._foreach_lerp_(list(compress(olds, floats)), list(compress(news, floats)), 1 - momentum)
    if copied := [
        (old, new) for old, new in zip(olds, news, strict=True) if not (momentum and old.is_floating_point())
    ]:
        torch._foreach_copy_([old for old, _ in copied], [new for _, new in copied])
