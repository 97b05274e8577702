"""Activation checkpointing, which MMDetection's `with_cp` and MMEngine both use in torch's older, reentrant form.

That form hides a layer's weights from the autograd graph. They get no gradient if the layer's input needs none, as
an image or a frozen stage's output does not, and DDP takes them for unused.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any
from unittest.mock import patch

from mmengine.runner import activation_checkpointing
from torch.utils.checkpoint import CheckpointFunction, checkpoint


def repair_mmengine_checkpointing() -> None:
    """Make the `activation_checkpointing` key non-reentrant.

    Its wrapper is also a closure, which `deepcopy` shares: a teacher would run its student's layers.
    """
    activation_checkpointing.wrap_forward = lambda forward: partial(checkpoint, forward, use_reentrant=False)


def non_reentrant() -> AbstractContextManager[object]:
    """Within this, every reentrant checkpoint is taken in the other form."""

    def apply(function: Callable[..., Any], preserve_rng_state: bool, *args: Any) -> Any:
        return checkpoint(function, *args, use_reentrant=False, preserve_rng_state=preserve_rng_state)

    return patch.object(CheckpointFunction, 'apply', apply)
