"""YOLOF's uniform matching, for a whole batch at once and with no copy to the host."""

from typing import NamedTuple

import torch
from mmdet.structures.bbox import bbox_overlaps, bbox_xyxy_to_cxcywh
from torch import Tensor

BACKGROUND, IGNORE = -1, -2


class Matches(NamedTuple):
    """For B images with A anchors and up to G boxes each. Every box has C = 2k candidate anchors."""

    box_of_anchor: Tensor  # (B, A): the box that each anchor is to classify, BACKGROUND or IGNORE
    candidates: Tensor  # (B, C, G): anchor indices
    positive: Tensor  # (B, C, G): the candidates that overlap their box enough to regress it


@torch.no_grad()
def match_uniformly(
    anchors: Tensor,
    predicted: Tensor,
    usable: Tensor,
    boxes: Tensor,
    real: Tensor,
    k: int,
    pos_ignore_thr: float,
    neg_ignore_thr: float,
) -> Matches:
    """Give each box its k nearest predictions and its k nearest anchors.

    An anchor that several boxes want goes to the last claim in (rank, prediction before anchor, box) order.
    MMDetection does the same on a CPU, and leaves it to chance on a GPU.

    Args:
        anchors: (B, A, 4).
        predicted: (B, A, 4), each anchor's decoded box.
        usable: (B, A), false for anchors on a batch's padding.
        boxes: (B, G, 4), padded with empty boxes.
        real: (B, G), false for the padding.
        pos_ignore_thr: A candidate anchor whose IoU with its box is lower is ignored.
        neg_ignore_thr: Any other anchor whose prediction has a higher IoU with some box is ignored.
    """

    def nearest(others: Tensor) -> Tensor:
        distances = torch.cdist(bbox_xyxy_to_cxcywh(boxes), bbox_xyxy_to_cxcywh(others), p=1)
        return distances.masked_fill_(~usable[:, None], torch.inf).topk(k, largest=False).indices.mT

    candidates = torch.stack([nearest(predicted), nearest(anchors)], dim=2).flatten(1, 2)
    claims = candidates.flatten(1)
    claimed = anchors.take_along_dim(claims[..., None], dim=1).unflatten(1, candidates.shape[1:])
    overlaps = bbox_overlaps(claimed, boxes[:, None].expand_as(claimed), is_aligned=True)
    positive = (overlaps >= pos_ignore_thr) & real[:, None]

    order = torch.arange(claims.shape[1], device=claims.device).view(candidates.shape[1:])
    order = torch.where(real[:, None], order, -1).flatten(1)
    winner = claims.new_full(usable.shape, -1).scatter_reduce_(1, claims, order, 'amax')
    won = torch.where(positive.flatten(1).gather(1, winner.clamp(min=0)), winner % boxes.shape[1], IGNORE)
    unclaimed = torch.where(bbox_overlaps(predicted, boxes).amax(dim=2) > neg_ignore_thr, IGNORE, BACKGROUND)
    return Matches(torch.where(winner >= 0, won, unclaimed).masked_fill_(~usable, IGNORE), candidates, positive)
