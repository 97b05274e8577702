"""The one weight average (eq. 1): it moves the key, the detector's encoder and the query."""

import torch
from torch import nn


@torch.no_grad()
def average_into(target: nn.Module, source: nn.Module, momentum: float) -> None:
    """target = momentum * target + (1 - momentum) * source, for two modules of one architecture.

    Float buffers are averaged like weights, and integer counters are copied. Momentum 0 is an exact copy,
    and a tensor that is equal in both, such as a frozen one, stays bit-identical.
    """
    pairs = list(zip([*target.parameters(), *target.buffers()], [*source.parameters(), *source.buffers()], strict=True))
    averaged = [(old, new) for old, new in pairs if momentum and old.is_floating_point()]
    copied = [(old, new) for old, new in pairs if not (momentum and old.is_floating_point())]
    if averaged:
        torch._foreach_lerp_([old for old, _ in averaged], [new for _, new in averaged], 1 - momentum)
    if copied:
        torch._foreach_copy_([old for old, _ in copied], [new for _, new in copied])
