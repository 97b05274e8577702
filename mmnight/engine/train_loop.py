"""The training loop."""

import itertools
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import torch
from mmengine import dist
from mmengine.registry import LOOPS
from mmengine.runner import BaseLoop

from mmnight.datasets.sampler import derive_seed
from mmnight.engine.failures import require_finite
from mmnight.engine.ranks import mean_of, on_first_rank, own_share
from mmnight.engine.replicas import average_statistics
from mmnight.engine.runner import DomainRunner
from mmnight.engine.stopping import outlasting_signals, signals_deferred


@LOOPS.register_module()
class TrainLoop(BaseLoop):
    """Runs for `max_iters` or, if that is None, for `max_epochs`. It scores at the end.

    An iteration is one global batch, which the ranks share. A resumed run goes on as the unbroken one would: the
    sampler starts at the right position, and torch's generator is seeded anew at each iteration. A hook that needs
    no detection step clears `detection_step`; no batch is then loaded either.

    Args:
        epoch_iters: The length of an epoch; by default, of one pass over the data.
        val_interval: Also score every so many iterations.
        val_epochs: Also score after these epochs.
        val_at_start: Score the weights that `load_from` names, so that later scores can be shown as gains and losses.
        check_classes: Has the runner stop if those scores show that the weights' class names are in the wrong order.
        accumulate: Put a rank's images through in this many equal parts, or the next number that divides them.
    """

    epoch, max_epochs = 0, 1  # to MMEngine's hooks, this is a loop of iterations

    def __init__(
        self,
        runner: DomainRunner,
        dataloader: Mapping[str, Any],
        max_iters: int | None,
        max_epochs: int = 0,
        epoch_iters: int | None = None,
        val_interval: int | None = None,
        val_epochs: Sequence[int] = (),
        val_at_start: bool = True,
        check_classes: bool = False,
        accumulate: int = 1,
    ) -> None:
        share = own_share(dataloader['batch_size'], 'train_dataloader.batch_size')
        sampler = dict(dataloader['sampler'], batch=dataloader['batch_size'], share=share)
        super().__init__(runner, dict(dataloader, batch_size=len(share), sampler=sampler))
        self.iter = 0
        self.epoch_iters = epoch_iters or len(self.dataloader)
        self.max_iters = max_epochs * self.epoch_iters if max_iters is None else max_iters
        self.val_interval = val_interval
        self.val_epochs = val_epochs
        self.val_at_start = val_at_start
        self.accumulate = accumulate
        self.parts = next((n for n in range(accumulate, len(share)) if len(share) % n == 0), len(share))
        self.detection_step = True
        self.stop_training = False  # set by EarlyStoppingHook
        self.pausing = False  # this iteration is the last before scoring or stopping, so it is to be saved
        runner.visualizer.dataset_meta = self.dataloader.dataset.metainfo

    @property
    def between_updates(self) -> bool:
        """False while `accumulative_counts` holds gradients of earlier iterations, which no checkpoint keeps."""
        return not self.detection_step or self.runner.optim_wrapper.should_update()

    def run(self) -> torch.nn.Module:
        self.runner.optim_wrapper.split_iterations(self.parts)
        self.runner.note_training_frames()
        self.runner.call_hook('before_train')
        if self.iter == 0:
            self._score_start()
        self.runner.call_hook('before_train_epoch')
        with closing(self._batches()) as batches:
            while self.iter < self.max_iters and not self.stop_training:
                self._train_until_pause(batches)
                if self.iter < self.max_iters:
                    self.runner.val_loop.run()
        self.runner.call_hook('after_train_epoch')
        self.runner.take_statistics()
        self.runner.val_loop.run()
        self.runner.call_hook('after_train')
        return self.runner.model

    def _score_start(self) -> None:
        metric = self.runner.metric
        metric.start = {}  # the starting weights brought those of their own run
        if self.val_at_start and self.runner.cfg.load_from:
            self.runner.logger.info('Scoring the starting weights')
            self.runner.val_loop.run()
            self.runner.require_class_order()
            on_first_rank(lambda: metric.save(Path(self.runner.work_dir, 'start')))
            metric.start = dict(metric.metrics)

    def _batches(self) -> Generator[Any, None, None]:
        self.dataloader.sampler.skip(self.iter)
        yield from outlasting_signals(self.dataloader) if self.detection_step else itertools.repeat(None)

    def _train_until_pause(self, batches: Iterator[Any]) -> None:
        """Outside of this there is nothing unsaved, and a signal takes effect at once."""
        with signals_deferred() as self._signals:
            self.pausing = False
            while not (self.pausing or self.stop_training):
                self._run_iter(next(batches))
            dist.barrier()  # no rank leaves while the first is saving

    def _run_iter(self, batch: Any) -> None:
        runner, done = self.runner, self.iter + 1
        torch.manual_seed(derive_seed(runner.seed, self.iter, runner.rank))
        runner.model.train()
        runner.call_hook('before_train_iter', batch_idx=self.iter, data_batch=batch)
        own = self._detection_step(batch) if self.detection_step else {}

        losses, signals = zip(*dist.all_gather_object((own, self._signals[:1])), strict=True)
        outputs = {name: torch.tensor(value) for name, value in mean_of(list(losses)).items()}
        require_finite({name: outputs[name] for name in outputs if name == 'loss'}, done)
        if not self._signals:
            self._signals.extend(max(signals))
        scoring = done / self.epoch_iters in self.val_epochs or done % (self.val_interval or self.max_iters) == 0
        self.pausing = scoring or done == self.max_iters or (any(signals) and self.between_updates)

        runner.call_hook('after_train_iter', batch_idx=self.iter, data_batch=batch, outputs=outputs)
        self.iter = done

    def _detection_step(self, batch: Mapping[str, list[Any]]) -> dict[str, float]:
        logged, size = [], len(batch['inputs'])  # a hook may have added to it
        for first, end in itertools.pairwise(size * part // self.parts for part in range(self.parts + 1)):
            data = {key: values[first:end] for key, values in batch.items()}
            logged.append(self.runner.model.train_step(data, self.runner.optim_wrapper))
        average_statistics(self.runner.model)
        return mean_of([dict(zip(part, torch.stack([*part.values()]).tolist(), strict=True)) for part in logged])
