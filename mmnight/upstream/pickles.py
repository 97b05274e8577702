"""MMEngine's own checkpoints hold its log history, which torch 2.6 and later refuse to unpickle."""

from typing import Any

import numpy as np
import torch
from mmengine.logging import HistoryBuffer

_STATISTICS = ('min', 'max', 'mean', 'current')


def _history_statistic(owner: object, name: str) -> Any:
    """Takes the place of `getattr`, through which a pickle could otherwise reach any code."""
    if owner is not HistoryBuffer or name not in _STATISTICS:
        raise ValueError(f'A checkpoint may not look up {name!r} on {owner!r}.')
    return getattr(HistoryBuffer, name)


def allow_stock_checkpoints() -> None:
    """Allow the few harmless types in them, so that `weights_only=True` opens them, in the stock runner too."""
    array, scalar = np.zeros(1).__reduce__()[0], np.float64().__reduce__()[0]
    allowed: list[Any] = [HistoryBuffer, (_history_statistic, 'builtins.getattr'), np.ndarray, np.dtype]
    allowed += [type(np.dtype(kind)) for kind in ('float32', 'float64', 'int32', 'int64')]
    for module in ('numpy.core.multiarray', 'numpy._core.multiarray'):  # as numpy 1 and 2 save them
        allowed += [(array, f'{module}._reconstruct'), (scalar, f'{module}.scalar')]
    torch.serialization.add_safe_globals(allowed)
