"""A teacher: an average of the detector's weights, whose surer detections become labels."""

import copy
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import get_box_tensor
from mmengine.structures import InstanceData
from torch import Tensor, nn

from mmnight.datasets.builder import RecordsBuilder
from mmnight.datasets.sampler import PositionSampler, seeded
from mmnight.datasets.views import Views
from mmnight.engine.precision import autocast
from mmnight.evaluation.detections import Detections, rows_of
from mmnight.evaluation.matches import match
from mmnight.methods.thresholds import threshold_at_chance


class Teacher(nn.Module):
    """It needs only `predict`, so any detector can be one.

    A detection from its class's `sure` score up is a label. One from its `unsure` score up is an ignore region.
    """

    sure: Tensor
    least_sure: Tensor
    unsure: Tensor
    source_rates: Tensor  # each class's boxes per labelled frame

    def __init__(self, student: nn.Module, classes: Sequence[str], precision: str) -> None:
        super().__init__()
        self.detector: Any = copy.deepcopy(student).requires_grad_(False)
        self.detector.eval()
        self.classes, self.precision = classes, precision
        for name in ('sure', 'least_sure', 'unsure', 'source_rates'):
            self.register_buffer(name, torch.zeros(len(classes)))

    def measure(self, dataset: Any, images: int, seed: int, sure: float, unsure: float) -> Tensor:
        """`least_sure`, `unsure` and `source_rates`, from labelled samples and the chances of being right at IoU 0.5.

        A rare class's few hits prove little, so no class is sure at a lower score than all of them together.
        """
        truth, rows = RecordsBuilder('', self.classes), []
        for number, draw in enumerate(itertools.islice(PositionSampler(dataset, seed), images)):
            with seeded(draw.seed):
                sample = dataset[draw.sample]
            labelled, (found,) = sample['data_samples'].gt_instances, self._detect([sample['inputs']])
            truth.add_image(str(number))
            for box, label in zip(get_box_tensor(labelled.bboxes).tolist(), labelled.labels.tolist(), strict=True):
                truth.add_box(self.classes[label], box)
            rows.append(rows_of(number, found.to_dict()))
        detections = Detections.from_rows(np.vstack(rows))
        classes = match(truth.build(), detections)
        outcomes = [(detections.scores[own.places], own.hits[0]) for own in classes]
        scores, hits = map(np.concatenate, zip(*outcomes, strict=True))
        together = threshold_at_chance(scores, hits, sure)
        return torch.tensor(
            [
                [max(together, threshold_at_chance(*own, sure)) for own in outcomes],
                [min(together, threshold_at_chance(*own, unsure)) for own in outcomes],
                [float(own.boxes.mean()) for own in classes],
            ]
        )

    def restrain(self, rates: Tensor, share: float, step: float) -> None:
        """Raise `sure` for a class that has more labels a frame than that share of the source's, and else lower it.

        Wrong labels raise the scores of more wrong ones. Left alone, one class takes over every frame.
        """
        allowed = share * self.source_rates
        excess = (rates - allowed) / allowed.clamp(min=1)
        self.sure = torch.maximum(self.least_sure, self.sure + step * excess)

    def label(self, frames: Sequence[Views]) -> list[DetDataSample]:
        """What it sees in each plain view, as the training sample of the hard one."""
        samples = []
        for views, found in zip(frames, self._detect([views.plain for views in frames]), strict=True):
            boxes = views.carry(found.bboxes)
            sure, unsure = (found.scores >= scores[found.labels] for scores in (self.sure, self.unsure))
            samples.append(sample := _sample_of(views.hard))
            sample.gt_instances = InstanceData(bboxes=boxes[sure], labels=found.labels[sure])
            sample.ignored_instances = InstanceData(bboxes=boxes[unsure & ~sure], labels=found.labels[unsure & ~sure])
        return samples

    @torch.no_grad()
    def _detect(self, images: list[Tensor]) -> list[InstanceData]:
        with autocast(self.precision):
            outputs = self.detector.test_step(dict(inputs=images, data_samples=list(map(_sample_of, images))))
        return [output.pred_instances.cpu() for output in outputs]


def _sample_of(image: Tensor) -> DetDataSample:
    shape = tuple(image.shape[1:])
    return DetDataSample(metainfo=dict(img_shape=shape, ori_shape=shape, scale_factor=(1.0, 1.0)))
