"""Bringing the adapter that trains down to its ranks."""

from typing import Any

from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from mmnight.engine.replicas import detector_of
from mmnight.models.adapters import LowRank

_STEPS = 20  # of a run; its second half is cut back after each


@HOOKS.register_module()
class LowRankHook(Hook):
    """An adapter trains at full rank, so that it finds its own directions. It is then cut back again and again, so
    that the rest can make up for what is lost. Two factors that train from the start score less.
    """

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        before, now = (_STEPS * done // runner.max_iters for done in (runner.iter, runner.iter + 1))
        if before < now and _STEPS / 2 <= now < _STEPS:
            for correction in _learning(runner):
                correction.cut_back()

    def after_train_epoch(self, runner: Runner) -> None:
        for correction in _learning(runner):
            correction.settle()


def _learning(runner: Runner) -> list[LowRank]:
    return [part for part in detector_of(runner).modules() if isinstance(part, LowRank) and part.residual is not None]
