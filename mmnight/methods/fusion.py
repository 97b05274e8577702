"""Merging what a detector finds in several views of one image."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torchvision.ops import batched_nms, box_iou

_SAME_OBJECT = 0.4  # IoU; small boxes seldom agree better


def fuse(views: Sequence[Tensor]) -> Tensor:
    """Each view's detections, and the result, are (N, 6) rows of x1, y1, x2, y2, label and score.

    Each detection joins the best one of its class that it overlaps. A group's box is their mean, weighted by squared
    score. Its score is the mean of each view's best, so what only one view finds counts for less.
    """
    if len(views) == 1 or not any(map(len, views)):
        return views[0]
    rows = torch.cat([*views])
    boxes, labels, scores = rows[:, :4], rows[:, 4], rows[:, 5]
    best = batched_nms(boxes, scores, labels, _SAME_OBJECT)
    near = (box_iou(boxes[best], boxes) > _SAME_OBJECT) & (labels[best, None] == labels)
    near[torch.arange(len(best)), best] = True  # even a box with no area
    members = scores * (near & (near.cumsum(dim=0) == 1))  # (group, detection)
    by_view = members.split([len(view) for view in views], dim=1)
    fused = torch.stack([own.amax(dim=1) for own in by_view if own.numel()]).sum(dim=0) / len(views)
    return torch.column_stack([members**2 @ boxes / (members**2).sum(dim=1, keepdim=True), labels[best], fused])
