"""When a run saves."""

from typing import Any

from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from mmnight.engine.checkpoints import resume_checkpoints


@HOOKS.register_module()
class ResumeCheckpointHook(Hook):
    """Saves every `interval` iterations and after the last. An old file goes only once the new one is whole."""

    priority = 'VERY_LOW'

    def __init__(self, interval: int, max_keep_ckpts: int = 2) -> None:
        self.interval = interval
        self.max_keep_ckpts = max_keep_ckpts

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        if self.every_n_train_iters(runner, self.interval) or self.is_last_train_iter(runner):
            runner.save_checkpoint(runner.work_dir, f'iter_{runner.iter + 1}.pth')
            if self.max_keep_ckpts > 0:
                for old in resume_checkpoints(runner.work_dir)[: -self.max_keep_ckpts]:
                    old.unlink()
