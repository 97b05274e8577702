"""When a run saves."""

import time
from typing import Any

from mmengine.dist import master_only
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from mmnight.engine.checkpoints import resume_checkpoints


@HOOKS.register_module()
class ResumeCheckpointHook(Hook):
    """Saves every `interval` iterations, at least every `minutes`, and before the loop scores or stops.

    An old file goes only once the new one is whole. The ranks hold equal state, so the first saves for all.
    """

    priority = 'VERY_LOW'

    def __init__(self, interval: int, minutes: float = 10, max_keep_ckpts: int = 2) -> None:
        self.interval = interval
        self.minutes = minutes
        self.max_keep_ckpts = max_keep_ckpts

    def before_train_epoch(self, runner: Runner) -> None:
        self._due, self._saved_at = False, time.monotonic()

    @master_only
    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        late = time.monotonic() - self._saved_at >= 60 * self.minutes
        self._due |= late or self.every_n_train_iters(runner, self.interval) or runner.train_loop.pausing
        if self._due and runner.train_loop.between_updates:
            runner.save_checkpoint(runner.work_dir, f'iter_{runner.iter + 1}.pth')
            self._due, self._saved_at = False, time.monotonic()
            if self.max_keep_ckpts > 0:
                for old in resume_checkpoints(runner.work_dir)[: -self.max_keep_ckpts]:
                    old.unlink()
