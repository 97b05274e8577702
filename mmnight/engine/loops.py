"""The training and scoring loops."""

import itertools
from collections.abc import Iterator
from typing import Any

import torch
from mmengine.registry import LOOPS
from mmengine.runner import BaseLoop, Runner, ValLoop

from mmnight.datasets.sampler import derive_seed
from mmnight.engine.finite import require_finite
from mmnight.engine.precision import autocast, choose_precision


@LOOPS.register_module()
class TrainLoop(BaseLoop):
    """Counts iterations, and scores at the end and every `val_interval`.

    A resumed run goes on as the unbroken one would: the sampler starts at the right position, and torch's
    generator is seeded anew at each iteration. A hook that needs no detection step clears `detection_step`;
    no batch is then loaded either.
    """

    epoch, max_epochs = 0, 1

    def __init__(self, runner: Runner, dataloader: Any, max_iters: int, val_interval: int | None = None) -> None:
        super().__init__(runner, dataloader)
        self.iter = 0
        self.max_iters = max_iters
        self.val_interval = val_interval
        self.detection_step = True
        self.stop_training = False  # set by EarlyStoppingHook
        runner.visualizer.dataset_meta = self.dataloader.dataset.metainfo

    def run(self) -> torch.nn.Module:
        self.runner.call_hook('before_train')
        self.runner.call_hook('before_train_epoch')
        batches = self._batches()
        while self.iter < self.max_iters and not self.stop_training:
            self._run_iter(next(batches))
            if self.val_interval and self.iter % self.val_interval == 0 and self.iter < self.max_iters:
                self.runner.val_loop.run()
        del batches  # stops the loader's workers
        self.runner.call_hook('after_train_epoch')
        self.runner.val_loop.run()
        self.runner.call_hook('after_train')
        return self.runner.model

    def _batches(self) -> Iterator[Any]:
        self.dataloader.sampler.start = self.iter * self.dataloader.batch_size
        yield from self.dataloader if self.detection_step else itertools.repeat(None)

    def _run_iter(self, batch: Any) -> None:
        runner = self.runner
        torch.manual_seed(derive_seed(runner.seed, self.iter))
        runner.model.train()
        runner.call_hook('before_train_iter', batch_idx=self.iter, data_batch=batch)
        losses = runner.model.train_step(batch, runner.optim_wrapper) if self.detection_step else {}
        require_finite({name: losses[name] for name in losses if name == 'loss'}, self.iter + 1)
        runner.call_hook('after_train_iter', batch_idx=self.iter, data_batch=batch, outputs=losses)
        self.iter += 1


@LOOPS.register_module()
class ScoringLoop(ValLoop):
    """Scores in the precision that the config trains in."""

    @torch.no_grad()
    def run_iter(self, idx: int, data_batch: Any) -> None:
        self.runner.call_hook('before_val_iter', batch_idx=idx, data_batch=data_batch)
        with autocast(choose_precision(self.runner.cfg.optim_wrapper.precision)):
            outputs = self.runner.model.val_step(data_batch)
        self.evaluator.process(data_samples=outputs, data_batch=data_batch)
        self.runner.call_hook('after_val_iter', batch_idx=idx, data_batch=data_batch, outputs=outputs)
