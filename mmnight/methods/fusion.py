"""Merging what a detector finds in several views of one image."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad
from torchvision.ops import batched_nms, box_area, box_iou

_SAME_OBJECT = 0.45  # IoU; small boxes seldom agree better
_WITHOUT_SAY = 0.01  # of its vote on the box, so that a group of such views alone still has one


def fuse(views: Sequence[Tensor], largest: Sequence[float]) -> Tensor:
    """Each view's detections, and the result, are (N, 6) rows of x1, y1, x2, y2, label and score.

    Each detection joins the best one of its class that it overlaps. A group's box is their mean, weighted by squared
    score. Its score is the mean of each view's best, so what only one view finds counts for less.

    Args:
        largest: For each view, the side in pixels of the largest object that it has a say on. A view that is zoomed
            in sees only parts of a large object. One of them must be infinite.
    """
    if len(views) == 1 or not any(map(len, views)):
        return views[0]
    rows = torch.cat([*views])
    boxes, labels, scores = rows[:, :4], rows[:, 4], rows[:, 5]
    best = batched_nms(boxes, scores, labels, _SAME_OBJECT)
    near = (box_iou(boxes[best], boxes) > _SAME_OBJECT) & (labels[best, None] == labels)
    near[torch.arange(len(best)), best] = True  # even a box with no area
    members = scores * (near & (near.cumsum(dim=0) == 1))  # (group, detection)
    counts = [len(view) for view in views]
    has_say = box_area(boxes[best])[:, None] < boxes.new_tensor(largest) ** 2  # (group, view)

    votes = members**2 * has_say.float().repeat_interleave(torch.tensor(counts), dim=1).clamp(min=_WITHOUT_SAY)
    merged = votes @ boxes / votes.sum(dim=1, keepdim=True)
    by_view = [pad(own, (0, 1)).amax(dim=1) for own in members.split(counts, dim=1)]
    fused = (torch.column_stack(by_view) * has_say).sum(dim=1) / has_say.sum(dim=1)
    return torch.column_stack([merged, labels[best], fused])
