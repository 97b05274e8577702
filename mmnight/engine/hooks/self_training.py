"""Self-training on unlabelled frames, around any detector's training step."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from mmengine import dist
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from mmnight.datasets.domains import Styles, style_domains
from mmnight.datasets.sampler import derive_seed
from mmnight.datasets.views import ViewDataset
from mmnight.engine.hooks.stateful import StatefulHook
from mmnight.engine.label_bank import LabelBank, Replay, Unsure
from mmnight.engine.precision import precision_of
from mmnight.engine.ranks import on_first_rank, own_share
from mmnight.engine.replicas import detector_of
from mmnight.engine.side_batches import loaded, side_batches, side_sampler
from mmnight.engine.teacher import Teacher
from mmnight.errors import UserError
from mmnight.methods.averaging import average_into
from mmnight.models.ignore_regions import mask_ignore_regions
from mmnight.models.yolof_head import StableYOLOFHead

_FRAME_STREAM, _THRESHOLD_STREAM, _REPLAY_STREAM = 4, 5, 6  # keep their random numbers apart
_BLIND_STEPS = 100
_RISE = 0.2  # of a threshold whose class has twice its share of labels, in as long as the warm-up or else the window


@HOOKS.register_module()
@dataclass(eq=False)
class SelfTrainingHook(StatefulHook):
    """Adds mosaics of unlabelled frames to each batch, with the labels that a `Teacher` gave them.

    The defaults are a plain averaged teacher. `configs/_base_/self_training.py` has the values that we recommend.

    Args:
        unlabelled: A folder of images, or BDD100K for its night training frames, or the fields of a `Domain`.
            With a list of these, each takes its turn.
        frames: How many of them are labelled in a step, over all ranks.
        window: The teacher is the average of about so many iterations: its momentum is 1 - 1 / window.
        warmup: The iterations for which it only averages.
        zooms: The sizes at which it looks at each frame.
        sure: A label has its full weight from the score that gives a detection on the training set this chance of
            being right.
        unsure: It has some weight from this chance.
        soft: Train on labels of partial weight. If not, they are ignore regions.
        share: A class's labels per frame are held under this share of the training set's.
        threshold_images: The number of training samples on which those scores are found, after the warm-up.
        memory: The iterations for which a frame's labels are used.
        mosaics: How many images join each batch, over all ranks; by default `frames`.
        grid: Each one's columns and rows of tiles. `ViewDataset` explains the tiles' `scale` and `gamma`.
    """

    state_key = 'self_training'

    unlabelled: Styles
    frame_size: tuple[int, int]
    frames: int = 8
    window: int = 1400
    warmup: int = 0
    zooms: Sequence[float] = (1,)
    sure: float = 0.4
    unsure: float = 0.01
    soft: bool = False
    share: float = 0.5
    threshold_images: int = 2000
    memory: int = 1
    mosaics: int | None = None
    grid: tuple[int, int] = (1, 1)
    scale: tuple[float, float] = (0.5, 1)
    gamma: tuple[float, float] = (0.6, 1.6)

    def __post_init__(self) -> None:
        self._mosaics = self.frames if self.mosaics is None else self.mosaics
        counts = self.frames, self.window, self.threshold_images, self.memory, self._mosaics, *self.grid
        if not 0 <= self.unsure <= self.sure <= 1 or min(counts) < 1 or self.warmup < 0:
            raise UserError('SelfTrainingHook needs 0 <= unsure <= sure <= 1, and counts of 1 or more.')
        if not self.zooms or min(*self.zooms, *self.scale, *self.gamma) <= 0:
            raise UserError('SelfTrainingHook needs zooms, scale and gamma above 0, such as zooms=(1, 2).')
        own_share(self.frames, 'self_training.frames')
        own_share(self._mosaics, 'self_training.mosaics')

    def check_length(self, iters: int, epoch_iters: int) -> None:
        if self.warmup >= iters:
            raise UserError(
                f'Self-training would never start: its warm-up takes {self.warmup} iterations, and the run {iters}. '
                'Shorten the run with --iters N, which scales the warm-up too, or lower self_training.warmup.'
            )

    def before_train(self, runner: Runner) -> None:
        mask_ignore_regions(detector_of(runner))  # the stock runner has not
        classes = runner.train_dataloader.dataset.metainfo['classes']
        self.teacher = Teacher(detector_of(runner), classes, precision_of(runner.optim_wrapper), self.zooms)
        weighs = isinstance(getattr(detector_of(runner), 'bbox_head', None), StableYOLOFHead)
        self._unsure_as: Unsure = ('weights' if weighs else 'chances') if self.soft else 'regions'
        saved = dict(self.resumed_state(runner) or {})
        if saved and 'first_iter' not in saved and runner.cfg.get('frames_changed'):
            saved |= dict(labels={}, first_iter=max(runner.iter, self.warmup))  # 0.5.0's labels are of other frames
        self._first_iter = saved.pop('first_iter', self.warmup)  # from which the frames are counted
        self.bank, self._blind = LabelBank(self.memory * self.frames, saved.pop('labels', {})), 0
        if saved:
            self.teacher.load_state_dict(saved)
        self._start_loading(runner, max(0, runner.iter - self._first_iter))

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        if runner.iter < self.warmup:
            return
        if runner.iter == self.warmup:
            self._set_thresholds(runner)
        self._label_next_frames(runner)
        views, tiles, labelled = next(self._tiles), math.prod(self.grid), len(data_batch['inputs'])
        # Spread evenly, so that each part of an accumulated batch holds both kinds.
        for end in range(len(views), 0, -tiles):
            made = self.bank.sample(views[end - tiles : end], self.grid, self._unsure_as)
            for key, part in zip(('inputs', 'data_samples'), made, strict=True):
                data_batch[key].insert(end * labelled // len(views), part)

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        # In the warm-up it leans to the latest half, so the starting weights are soon gone.
        steps = 1 + runner.iter / 3 if runner.iter < self.warmup else self.window
        average_into(self.teacher.detector, detector_of(runner), 1 - 1 / steps)

    def after_train(self, runner: Runner) -> None:
        self._frames.close()
        self._tiles.close()

    def state_dict(self) -> dict[str, Any]:
        return dict(self.teacher.state_dict(), labels=self.bank.labels, first_iter=self._first_iter)

    def tile_dataset(self) -> ViewDataset:
        targets = [domain.require_frames(labelled=False).paths for domain in style_domains(self.unlabelled)]
        return ViewDataset(np.concatenate(targets), self.frame_size, self.scale, self.gamma, 0.5, [*map(len, targets)])

    def _start_loading(self, runner: Runner, step: int) -> None:
        hard, tiles, own = self.tile_dataset(), math.prod(self.grid), own_share(self._mosaics, 'The batch')
        plain = ViewDataset(hard.paths, self.frame_size, domain_sizes=hard.domain_sizes)
        share = range(own.start * tiles, own.stop * tiles)
        self._frames = side_batches(runner, plain, self.frames, _FRAME_STREAM, step)
        order, seed = side_sampler(runner, plain, _FRAME_STREAM), derive_seed(runner.seed, _REPLAY_STREAM)
        replay = Replay(order, self.frames, self.memory, self._mosaics * tiles, share, seed, step)
        self._tiles = loaded(runner, hard, replay, len(share))

    def _label_next_frames(self, runner: Runner) -> None:
        own = {view.draw: self.teacher.label(view.pixels).numpy() for view in next(self._frames)}
        # Where ranks outnumber frames, several label the same one.
        gathered = {draw: labels for part in dist.all_gather_object(own) for draw, labels in part.items()}
        self.bank.add(new := [(draw.sample, torch.from_numpy(labels)) for draw, labels in gathered.items()])
        rows, classes = torch.cat([labels for _, labels in new]), self.teacher.classes
        weights = rows[:, 5] if self.soft else rows[:, 5].floor()
        rates = torch.zeros(len(classes)).index_add_(0, rows[:, 4].long(), weights) / len(new)
        self.teacher.restrain(rates, self.share, _RISE / (self.warmup or self.window))
        self._watch(runner, dict(zip(classes, rates.tolist(), strict=True)))

    def _set_thresholds(self, runner: Runner) -> None:
        teacher, dataset = self.teacher, runner.train_dataloader.dataset
        arguments = self.threshold_images, derive_seed(runner.seed, _THRESHOLD_STREAM), self.sure, self.unsure
        measured = on_first_rank(lambda: teacher.measure(dataset, *arguments))
        teacher.least_sure, teacher.unsure, teacher.source_rates = measured
        teacher.sure = teacher.least_sure.clone()
        runner.logger.info(f'Labels start at a score of {teacher.unsure[0]:.2f}, and are sure at {teacher.sure[0]:.2f}')

    def _watch(self, runner: Runner, boxes_per_frame: Mapping[str, float]) -> None:
        runner.message_hub.update_scalars({f'train/pseudo_{name}': count for name, count in boxes_per_frame.items()})
        self._blind = 0 if any(boxes_per_frame.values()) else self._blind + 1
        if self._blind == _BLIND_STEPS:
            raise UserError(
                f'The teacher has labelled nothing for {_BLIND_STEPS} steps, at iteration {runner.iter + 1}, so the '
                'detector would learn that these frames are empty. Start from a better detector, lower '
                'self_training.sure, or lower optim_wrapper.optimizer.lr.'
            )
