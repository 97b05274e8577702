"""From one image's features to candidate boxes, in steps whose trace holds for any image."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import torchvision
from torch import Tensor


class Boxes(NamedTuple):
    boxes: Tensor  # (N, 4) x1, y1, x2, y2
    scores: Tensor  # (N,)
    labels: Tensor  # (N,)

    def take(self, rows: Tensor) -> 'Boxes':
        return Boxes(*(column.index_select(0, rows) for column in self))


def shape_of(tensor: Tensor) -> Tensor:
    """As a tensor, which a trace follows where it would freeze a Python number."""
    return torch._shape_as_tensor(tensor)


def dense_boxes(head: Any, features: Sequence[Tensor], size: Tensor) -> list[Boxes]:
    """Each level's best pairs of an anchor or a point and a class, for sigmoid scores. `size` is width, height."""
    logits, deltas, *centreness = head(features)
    priors = head.prior_generator.grid_priors([level.shape[-2:] for level in logits], device='cpu')
    levels = []
    for own_logits, own_deltas, own_priors, *factors in zip(logits, deltas, priors, *centreness, strict=True):
        scores = own_logits.permute(0, 2, 3, 1).reshape(-1).sigmoid()
        scores, best = scores.topk(shape_of(scores)[0].clamp(max=head.test_cfg.nms_pre))
        rows, labels = best // head.cls_out_channels, best % head.cls_out_channels
        for factor in factors:
            scores = scores * (scores > head.test_cfg.score_thr).float() * factor.reshape(-1)[rows].sigmoid()
        boxes = head.bbox_coder.decode(own_priors[rows], own_deltas.permute(0, 2, 3, 1).reshape(-1, 4)[rows])
        levels.append(Boxes(_clip(boxes, size), scores, labels))
    return levels


def proposals(rpn: Any, features: Sequence[Tensor], size: Tensor) -> Tensor:
    """The RPN suppresses within each level, so a level stands in for a class."""
    levels = [own._replace(labels=own.labels + level) for level, own in enumerate(dense_boxes(rpn, features, size))]
    return suppress(without_slivers(joined(levels), rpn.test_cfg), rpn.test_cfg).boxes


def roi_boxes(head: Any, features: Sequence[Tensor], rois: Tensor, size: Tensor) -> Boxes:
    """A box for every pair of a proposal and a class."""
    extractor, classes = head.bbox_roi_extractor, head.bbox_head.num_classes
    rois = torch.cat([torch.zeros_like(rois[:, :1]), rois], dim=1)  # each is on image 0
    levels = extractor.map_roi_levels(rois, extractor.num_inputs)
    groups = [rois[levels == level] for level in range(extractor.num_inputs)]
    pooled = [
        torchvision.ops.roi_align(own, group, at.output_size, at.spatial_scale, at.sampling_ratio, at.aligned)
        for own, group, at in zip(features, groups, extractor.roi_layers, strict=False)
    ]
    logits, deltas = head.bbox_head(torch.cat(pooled))
    scores = logits.softmax(dim=1)[:, :classes]
    starts = torch.cat(groups)[:, None, 1:].expand(-1, classes, 4)
    deltas = deltas.reshape(-1, 1 if head.bbox_head.reg_class_agnostic else classes, 4).expand_as(starts)
    boxes = head.bbox_head.bbox_coder.decode(starts.reshape(-1, 4), deltas.reshape(-1, 4))
    return Boxes(_clip(boxes, size), scores.reshape(-1), torch.arange(classes).expand_as(scores).reshape(-1))


def joined(levels: Sequence[Boxes]) -> Boxes:
    return Boxes(*(torch.cat(column) for column in zip(*levels, strict=True)))


def without_slivers(found: Boxes, settings: Any) -> Boxes:
    """Boxes that are too small get a score of 0, so that the number of rows stays the same."""
    sides = found.boxes[:, 2:] - found.boxes[:, :2]
    large = torch.minimum(sides[:, 0], sides[:, 1]) > settings.get('min_bbox_size', -1)
    return found._replace(scores=found.scores * large.float())


def suppress(found: Boxes, settings: Any) -> Boxes:
    """The threshold, NMS within each class, and the cap on the number of boxes. The best come first."""
    apart = found.boxes + (found.labels.float() * (found.boxes.max() + 1))[:, None]  # so that classes never overlap
    rows = (found.scores > settings.get('score_thr', 0)).nonzero()[:, 0]
    kept = torchvision.ops.nms(apart[rows], found.scores[rows], settings.nms.iou_threshold)
    return found.take(rows[kept[: settings.max_per_img]])


def _clip(boxes: Tensor, size: Tensor) -> Tensor:
    return torch.minimum(boxes.relu(), size.float().repeat(2))
