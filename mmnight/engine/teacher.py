"""A teacher: an average of the detector's weights, whose detections at several zooms become labels."""

import copy
import itertools
import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import torch
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import get_box_tensor
from torch import Tensor, nn

from mmnight.datasets.builder import RecordsBuilder
from mmnight.datasets.images import Pixels
from mmnight.datasets.sampler import PositionSampler, seeded
from mmnight.engine.precision import autocast
from mmnight.evaluation.detections import Detections, rows_of
from mmnight.evaluation.matches import match
from mmnight.methods.fusion import fuse
from mmnight.methods.thresholds import threshold_at_chance

_LARGEST_ZOOMED = 0.2  # an object's side once zoomed in on, as a share of the plain frame's shorter one
_NARROWEST_RAMP = 1e-6  # of scores, from `unsure` to `sure`


class Teacher(nn.Module):
    """It needs only `predict`, so any detector can be one.

    A label's weight rises from 0 at its class's `unsure` score to 1 at its `sure` score.
    """

    sure: Tensor
    least_sure: Tensor
    unsure: Tensor  # while `sure` is at its least; the two rise together
    source_rates: Tensor  # each class's boxes per labelled frame

    def __init__(self, student: nn.Module, classes: Sequence[str], precision: str, zooms: Sequence[float]) -> None:
        super().__init__()
        self.detector: Any = copy.deepcopy(student).requires_grad_(False)
        self.detector.eval()
        self.classes, self.precision, self.zooms = classes, precision, zooms
        for name in ('sure', 'least_sure', 'unsure', 'source_rates'):
            self.register_buffer(name, torch.zeros(len(classes)))

    def measure(self, dataset: Any, images: int, seed: int, sure: float, unsure: float) -> Tensor:
        """`least_sure`, `unsure` and `source_rates`, from labelled samples and the chances of being right at IoU 0.5.

        The classes are pooled, since a rare one's few hits prove little.
        """
        truth, rows = RecordsBuilder('', self.classes), []
        for number, draw in enumerate(itertools.islice(PositionSampler(dataset, seed), images)):
            with seeded(draw.seed):
                sample = dataset[draw.sample]
            labelled = sample['data_samples'].gt_instances
            found = self.detect(sample['inputs'].permute(1, 2, 0).numpy())
            truth.add_image(str(number))
            for box, label in zip(get_box_tensor(labelled.bboxes).tolist(), labelled.labels.tolist(), strict=True):
                truth.add_box(self.classes[label], box)
            rows.append(rows_of(number, dict(bboxes=found[:, :4], labels=found[:, 4], scores=found[:, 5])))
        detections = Detections.from_rows(np.vstack(rows))
        classes = match(truth.build(), detections)
        scores = np.concatenate([detections.scores[own.places] for own in classes])
        hits = np.concatenate([own.hits[0] for own in classes])
        thresholds = [[threshold_at_chance(scores, hits, chance)] * len(classes) for chance in (sure, unsure)]
        return torch.tensor([*thresholds, [float(own.boxes.mean()) for own in classes]])

    def restrain(self, rates: Tensor, share: float, step: float) -> None:
        """Raise `sure` for a class that has more labels a frame than that share of the source's, and else lower it.

        Wrong labels raise the scores of more wrong ones. Left alone, one class takes over every frame.
        """
        allowed = share * self.source_rates
        excess = (rates - allowed) / allowed.clamp(min=1)
        self.sure = torch.maximum(self.least_sure, self.sure + step * excess)

    def label(self, frame: Pixels) -> Tensor:
        """(N, 6): x1, y1, x2, y2 as shares of the frame's size, class, and a weight above 0."""
        found, (height, width) = self.detect(frame), frame.shape[:2]
        ramp = (self.least_sure - self.unsure).clamp(min=_NARROWEST_RAMP)
        labels = found[:, 4].long()
        weights = (1 + (found[:, 5] - self.sure[labels]) / ramp[labels]).clamp(max=1)
        boxes = found[:, :4] / torch.tensor([width, height] * 2)
        return torch.column_stack([boxes, labels, weights])[weights > 0]

    def detect(self, frame: Pixels) -> Tensor:
        """(N, 6): x1, y1, x2, y2, class and score. Zooming in finds small objects; every second view is mirrored."""
        views = [self._detect_at(frame, zoom, number % 2 == 1) for number, zoom in enumerate(self.zooms)]
        side = _LARGEST_ZOOMED * min(frame.shape[:2])
        return fuse(views, [math.inf if zoom == min(self.zooms) else side / zoom for zoom in self.zooms])

    @torch.no_grad()
    def _detect_at(self, frame: Pixels, zoom: float, mirrored: bool) -> Tensor:
        view = cv2.flip(frame, 1) if mirrored else frame
        view = cv2.resize(view, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
        inputs, sample = packed(np.asarray(view))
        with autocast(self.precision):
            found = self.detector.test_step(dict(inputs=[inputs], data_samples=[sample]))[0].pred_instances.cpu()
        x1, y1, x2, y2 = (found.bboxes / zoom).T
        left, right = (frame.shape[1] - x2, frame.shape[1] - x1) if mirrored else (x1, x2)
        return torch.column_stack([left, y1, right, y2, found.labels, found.scores])


def packed(image: Pixels) -> tuple[Tensor, DetDataSample]:
    """As `PackDetInputs` would, with no labels."""
    shape = image.shape[:2]
    sample = DetDataSample(metainfo=dict(img_shape=shape, ori_shape=shape, scale_factor=(1.0, 1.0)))
    return torch.from_numpy(image).permute(2, 0, 1), sample
