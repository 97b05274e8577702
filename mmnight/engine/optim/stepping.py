"""Stepping an optimiser in few large calls. MMEngine gives each parameter a group of its own, and so a call."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.optim import Optimizer

_MERGEABLE = (torch.optim.SGD, torch.optim.Adam, torch.optim.AdamW)


@contextmanager
def groups_merged(optimizer: Optimizer) -> Iterator[None]:
    """For one step, groups with the same settings are one, and a CPU uses fused kernels. What is saved stays."""
    if type(optimizer) not in _MERGEABLE:
        yield
        return
    apart, merged = optimizer.param_groups, dict[str, dict[str, Any]]()
    for group in apart:
        settings = {key: group[key] for key in optimizer.defaults}
        text = repr(settings)
        for weight in group['params']:
            if weight.is_cpu and not settings['foreach']:
                settings['fused'] = True
            # Fused SGD needs all of a group's weights to have a momentum already, or none.
            key = f'{text} {bool(optimizer.state.get(weight))}'
            merged.setdefault(key, dict(settings, params=[]))['params'].append(weight)
    optimizer.param_groups = list(merged.values())
    try:
        yield
    finally:
        optimizer.param_groups = apart
