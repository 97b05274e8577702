"""The training and scoring loops."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from mmengine.registry import LOOPS
from mmengine.runner import BaseLoop, ValLoop

from mmnight.datasets.sampler import derive_seed
from mmnight.engine.finite import require_finite
from mmnight.engine.precision import autocast, choose_precision
from mmnight.engine.runner import DomainRunner


@LOOPS.register_module()
class TrainLoop(BaseLoop):
    """Runs for `max_iters` or, if that is None, for `max_epochs`. It scores at the end.

    A resumed run goes on as the unbroken one would: the sampler starts at the right position, and torch's
    generator is seeded anew at each iteration. A hook that needs no detection step clears `detection_step`;
    no batch is then loaded either.

    Args:
        epoch_iters: The length of an epoch; by default, of one pass over the data.
        val_interval: Also score every so many iterations.
        val_epochs: Also score after these epochs.
        val_at_start: Score the starting weights, so that later scores can be shown as gains and losses.
    """

    epoch, max_epochs = 0, 1  # to MMEngine's hooks, this is a loop of iterations

    def __init__(
        self,
        runner: DomainRunner,
        dataloader: Any,
        max_iters: int | None,
        max_epochs: int = 0,
        epoch_iters: int | None = None,
        val_interval: int | None = None,
        val_epochs: Sequence[int] = (),
        val_at_start: bool = False,
    ) -> None:
        super().__init__(runner, dataloader)
        self.iter = 0
        self.epoch_iters = epoch_iters or len(self.dataloader)
        self.max_iters = max_epochs * self.epoch_iters if max_iters is None else max_iters
        self.val_interval = val_interval
        self.val_epochs = val_epochs
        self.val_at_start = val_at_start
        self.detection_step = True
        self.stop_training = False  # set by EarlyStoppingHook
        runner.visualizer.dataset_meta = self.dataloader.dataset.metainfo

    def run(self) -> torch.nn.Module:
        self.runner.call_hook('before_train')
        if self.iter == 0:
            self._score_start()
        self.runner.call_hook('before_train_epoch')
        batches = self._batches()
        while self.iter < self.max_iters and not self.stop_training:
            self._run_iter(next(batches))
            due = self.iter / self.epoch_iters in self.val_epochs or self.iter % (self.val_interval or math.inf) == 0
            if due and self.iter < self.max_iters:
                self.runner.val_loop.run()
        del batches  # stops the loader's workers
        self.runner.call_hook('after_train_epoch')
        self.runner.val_loop.run()
        self.runner.call_hook('after_train')
        return self.runner.model

    def _score_start(self) -> None:
        metric = self.runner.metric
        metric.start = {}  # the starting weights brought those of their own run
        if self.val_at_start:
            self.runner.logger.info('Scoring the starting weights')
            self.runner.val_loop.run()
            metric.start = dict(metric.metrics)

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
    """Scores in the precision that the config trains in.

    Images go through together only if they share a domain and a shape. Padding changes detections, so a frame's
    would otherwise depend on its neighbours.
    """

    @torch.no_grad()
    def run_iter(self, idx: int, data_batch: Any) -> None:
        self.runner.call_hook('before_val_iter', batch_idx=idx, data_batch=data_batch)
        frames = zip(data_batch['inputs'], data_batch['data_samples'], strict=True)
        outputs = []
        for _, alike in itertools.groupby(frames, key=lambda frame: (frame[0].shape, frame[1].domain)):
            inputs, samples = map(list, zip(*alike, strict=True))
            with autocast(choose_precision(self.runner.cfg.optim_wrapper.precision)):
                outputs += self.runner.model.val_step(dict(inputs=inputs, data_samples=samples))
        self.evaluator.process(data_samples=outputs, data_batch=data_batch)
        self.runner.call_hook('after_val_iter', batch_idx=idx, data_batch=data_batch, outputs=outputs)
