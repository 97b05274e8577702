"""Self-training on unlabelled frames, around any detector's training step."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from mmnight.datasets.domains import style_domain
from mmnight.datasets.sampler import derive_seed
from mmnight.datasets.styles import Styles
from mmnight.datasets.views import ViewDataset
from mmnight.engine.hooks.stateful import StatefulHook
from mmnight.engine.precision import precision_of
from mmnight.engine.ranks import mean_over_ranks, on_first_rank, own_share
from mmnight.engine.replicas import detector_of
from mmnight.engine.side_batches import side_batches
from mmnight.engine.teacher import Teacher
from mmnight.errors import UserError
from mmnight.methods.averaging import average_into

_VIEW_STREAM, _THRESHOLD_STREAM = 4, 5  # keep their random numbers apart
_BLIND_STEPS = 100
_RISE_PER_WINDOW = 0.2  # of a threshold, while its class has twice its share of labels


@HOOKS.register_module()
@dataclass(eq=False)
class SelfTrainingHook(StatefulHook):
    """Adds unlabelled frames to each batch, with the labels that a `Teacher` gives them.

    Args:
        unlabelled: A folder of images, or BDD100K for its night training frames, or the fields of a `Domain`.
        frames: The number of them in a step, over all ranks. `ViewDataset` explains their sizes and gamma.
        window: The teacher is the average of about so many iterations: its momentum is 1 - 1 / window.
        sure: Labels start at the score that gives a detection on the training set this chance of being right.
        unsure: Ignore regions start at this chance.
        share: A class's labels per frame are held under this share of the training set's.
        threshold_images: The number of training samples on which those scores are found, at the start.
    """

    state_key = 'self_training'

    unlabelled: Styles
    frame_size: tuple[int, int]
    frames: int = 8
    window: int = 1400
    sure: float = 0.4
    unsure: float = 0.01
    share: float = 0.5
    threshold_images: int = 2000
    scale: tuple[float, float] = (0.5, 1)
    gamma: tuple[float, float] = (0.6, 1.6)

    def __post_init__(self) -> None:
        if not 0 <= self.unsure <= self.sure <= 1 or min(self.frames, self.window, self.threshold_images) < 1:
            raise UserError('SelfTrainingHook needs 0 <= unsure <= sure <= 1, and counts of 1 or more.')
        own_share(self.frames, 'self_training.frames')

    def before_train(self, runner: Runner) -> None:
        labelled = runner.train_dataloader.dataset
        self.teacher = Teacher(detector_of(runner), labelled.metainfo['classes'], precision_of(runner.optim_wrapper))
        if saved := self.resumed_state(runner):
            self.teacher.load_state_dict(saved)
        else:
            self._set_thresholds(runner)
        paths = style_domain(self.unlabelled).require_frames(labelled=False).paths
        views = ViewDataset(paths, self.frame_size, self.scale, self.gamma)
        self._views, self._blind = side_batches(runner, views, self.frames, _VIEW_STREAM), 0

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        frames = next(self._views)
        samples, labelled = self.teacher.label(frames), len(data_batch['inputs'])
        # Spread evenly, so that each part of an accumulated batch holds both kinds.
        for number, (views, sample) in reversed(list(enumerate(zip(frames, samples, strict=True)))):
            place = (number + 1) * labelled // len(frames)
            data_batch['inputs'].insert(place, views.hard)
            data_batch['data_samples'].insert(place, sample)
        labels = torch.cat([sample.gt_instances.labels for sample in samples])
        counts = labels.bincount(minlength=len(self.teacher.classes)) / len(frames)
        rates = mean_over_ranks(dict(zip(self.teacher.classes, counts.tolist(), strict=True)))
        self.teacher.restrain(torch.tensor([*rates.values()]), self.share, _RISE_PER_WINDOW / self.window)
        self._watch(runner, rates)

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        average_into(self.teacher.detector, detector_of(runner), 1 - 1 / self.window)

    def after_train(self, runner: Runner) -> None:
        self._views.close()

    def state_dict(self) -> dict[str, Any]:
        return self.teacher.state_dict()

    def _set_thresholds(self, runner: Runner) -> None:
        teacher, dataset = self.teacher, runner.train_dataloader.dataset
        arguments = self.threshold_images, derive_seed(runner.seed, _THRESHOLD_STREAM), self.sure, self.unsure
        measured = on_first_rank(lambda: teacher.measure(dataset, *arguments))
        teacher.least_sure, teacher.unsure, teacher.source_rates = measured
        teacher.sure = teacher.least_sure.clone()
        for name, sure, unsure in zip(teacher.classes, teacher.sure, teacher.unsure, strict=True):
            runner.logger.info(f'{name}: a label from a score of {sure:.2f}, an ignore region from {unsure:.2f}')

    def _watch(self, runner: Runner, boxes_per_frame: Mapping[str, float]) -> None:
        runner.message_hub.update_scalars({f'train/pseudo_{name}': count for name, count in boxes_per_frame.items()})
        self._blind = 0 if any(boxes_per_frame.values()) else self._blind + 1
        if self._blind == _BLIND_STEPS:
            raise UserError(
                f'The teacher has labelled nothing for {_BLIND_STEPS} steps, at iteration {runner.iter + 1}, so the '
                'detector would learn that these frames are empty. Start from a better detector, lower '
                'self_training.sure, or lower optim_wrapper.optimizer.lr.'
            )
