"""MMDetection's losses and MMEngine's metrics call on every rank whenever there are several, with no switch."""

from contextlib import AbstractContextManager
from unittest.mock import patch

import torch


def alone() -> AbstractContextManager[object]:
    """Within this, they take this rank for the only one."""
    return patch.object(torch.distributed, 'is_initialized', lambda: False)
