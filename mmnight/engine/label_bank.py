"""The teacher's latest labels, from which the student's images are made. A frame is labelled once and shown often."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData
from torch import Tensor

from mmnight.datasets.mosaic import mosaic
from mmnight.datasets.sampler import Draw, derive_seed
from mmnight.datasets.views import View
from mmnight.engine.teacher import packed

Unsure = Literal['regions', 'weights', 'chances']


@dataclass
class LabelBank:
    """Every rank holds the same labels: those of the last `size` frames, by their places in the data set."""

    size: int
    labels: dict[int, Tensor]

    def add(self, labels: Iterable[tuple[int, Tensor]]) -> None:
        for frame, own in labels:
            self.labels.pop(frame, None)
            self.labels[frame] = own
        while len(self.labels) > self.size:
            del self.labels[next(iter(self.labels))]

    def sample(self, views: Sequence[View], grid: tuple[int, int], unsure_as: Unsure) -> tuple[Tensor, DetDataSample]:
        """A mosaic. Labels of weight 1 are its boxes. The rest are ignore regions, or ignore regions with `weights`
        for a head that can train on those, or are each a box with the chance of their weight and else nothing.
        """
        image, labels = mosaic(views, [self.labels[view.draw.sample].numpy() for view in views], grid)
        if unsure_as == 'chances':
            drawn = np.random.default_rng([views[0].draw.seed, 2]).random(len(labels)) < labels[:, 5]
            labels = labels[drawn | (labels[:, 5] == 0)]
            labels[:, 5] = np.ceil(labels[:, 5])
        (inputs, sample), rows = packed(image), torch.from_numpy(labels)
        sure, unsure = rows[rows[:, 5] == 1], rows[rows[:, 5] < 1]
        sample.gt_instances = InstanceData(bboxes=sure[:, :4], labels=sure[:, 4].long())
        sample.ignored_instances = InstanceData(
            bboxes=unsure[:, :4], labels=unsure[:, 4].long(), weights=unsure[:, 5] * (unsure_as == 'weights')
        )
        return inputs, sample


@dataclass(frozen=True)
class Replay:
    """Which frames the student sees at each step. It follows from the seed alone, so loaders can run ahead.

    Args:
        labelled: The frames in the order that they are labelled, `frames` at each step from the first.
        memory: The steps for which a frame is remembered.
        tiles: How many frames a step draws, of which this rank loads its `share`.
        first_step: Where a resumed run stands.
    """

    labelled: Iterable[Draw]
    frames: int
    memory: int
    tiles: int
    share: range
    seed: int
    first_step: int

    def __iter__(self) -> Iterator[Draw]:
        order = (draw.sample for draw in self.labelled)
        recent = deque(itertools.islice(order, self.first_step * self.frames), maxlen=self.memory * self.frames)
        for step in itertools.count(self.first_step):
            recent.extend(itertools.islice(order, self.frames))
            rng = np.random.default_rng([self.seed, step])
            places = rng.choice(len(recent), self.tiles, replace=self.tiles > len(recent))
            yield from (Draw(recent[places[tile]], derive_seed(self.seed, step, tile)) for tile in self.share)
