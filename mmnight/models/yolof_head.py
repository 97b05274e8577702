"""YOLOF's head, with the same weights as MMDetection's, and a loss that cannot overflow."""

from collections.abc import Sequence
from typing import Any

import torch
from mmdet.models.dense_heads import YOLOFHead
from mmdet.models.task_modules import anchor_inside_flags
from mmdet.registry import MODELS
from mmdet.structures.bbox import bbox_overlaps
from mmdet.utils import reduce_mean
from mmengine.structures import InstanceData
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from mmnight.models.uniform_matching import BACKGROUND, IGNORE, match_uniformly

_INSIDE_IGNORE_REGION = 0.5  # the share of an anchor's area
_ON_IGNORE_REGION = 0.3  # the IoU of an anchor's prediction


def _padded(tensors: Sequence[Tensor]) -> Tensor:
    """Stack tensors of different lengths, padded with zeros to a length of at least one."""
    filler = tensors[0].new_zeros(1, *tensors[0].shape[1:])
    return pad_sequence([*tensors, filler], batch_first=True)[:-1]


@MODELS.register_module()
class StableYOLOFHead(YOLOFHead):
    """Differs from `YOLOFHead` in three ways: implicit objectness is a log-sum-exp in fp32, a whole batch is
    matched at once, and anchors inside an ignore region are not trained as background.
    """

    def forward_single(self, x: Tensor) -> tuple[Tensor, Tensor]:
        box_features = self.bbox_subnet(x)
        scores = self.cls_score(self.cls_subnet(x)).float().unflatten(1, (-1, self.num_classes))
        objectness = self.object_pred(box_features).float().unsqueeze(2)
        # log(1 + exp(scores) + exp(objectness))
        normaliser = torch.logaddexp(scores, torch.nn.functional.softplus(objectness))
        return (scores + objectness - normaliser).flatten(1, 2), self.bbox_pred(box_features).float()

    def loss_by_feat(
        self,
        cls_scores: list[Tensor],
        bbox_preds: list[Tensor],
        batch_gt_instances: list[InstanceData],
        batch_img_metas: list[dict[str, Any]],
        batch_gt_instances_ignore: list[InstanceData | None] | None = None,
    ) -> dict[str, Tensor]:
        (scores,), (deltas,) = cls_scores, bbox_preds
        anchors, usable = self._anchors(scores, batch_img_metas)
        deltas = deltas.permute(0, 2, 3, 1).reshape(-1, 4)
        predicted = self.bbox_coder.decode(anchors.flatten(0, 1), deltas).view_as(anchors)

        boxes = _padded([truth.bboxes for truth in batch_gt_instances])
        labels = _padded([truth.labels for truth in batch_gt_instances])
        real = _padded([torch.ones_like(truth.labels, dtype=torch.bool) for truth in batch_gt_instances])
        thresholds = self.assigner.match_times, self.assigner.pos_ignore_thr, self.assigner.neg_ignore_thr
        box_of_anchor, candidates, positive = match_uniformly(anchors, predicted, usable, boxes, real, *thresholds)

        regions = [boxes[0, :0] if r is None else r.bboxes for r in batch_gt_instances_ignore or [None]]
        if any(len(region) for region in regions):
            inside = bbox_overlaps(anchors, _padded(regions), mode='iof').amax(dim=2) > _INSIDE_IGNORE_REGION
            inside |= bbox_overlaps(predicted.detach(), _padded(regions)).amax(dim=2) > _ON_IGNORE_REGION
            box_of_anchor = box_of_anchor.masked_fill(inside & (box_of_anchor == BACKGROUND), IGNORE)

        matched = box_of_anchor >= 0
        positives = reduce_mean(matched.sum(dim=1).clamp(min=1).sum().float())
        targets = torch.where(matched, labels.gather(1, box_of_anchor.clamp(min=0)), self.num_classes)
        loss_cls = self.loss_cls(
            scores.permute(0, 2, 3, 1).reshape(-1, self.cls_out_channels),
            targets.flatten(),
            (box_of_anchor != IGNORE).flatten().float(),
            avg_factor=positives,
        )
        loss_bbox = self.loss_bbox(
            predicted.take_along_dim(candidates.flatten(1)[..., None], dim=1).flatten(0, 1),
            boxes.repeat(1, candidates.shape[1], 1).flatten(0, 1),
            reduction_override='none',
        )
        return dict(loss_cls=loss_cls, loss_bbox=(loss_bbox * positive.flatten()).sum() / positives)

    def _anchors(self, scores: Tensor, metas: list[dict[str, Any]]) -> tuple[Tensor, Tensor]:
        """The (B, A, 4) anchors, and which of them lie on their image."""
        anchors, flags = self.get_anchors([scores.shape[-2:]], metas, device=scores.device)
        usable = [
            anchor_inside_flags(anchors[0][0], valid, meta['img_shape'][:2], self.train_cfg['allowed_border'])
            for (valid,), meta in zip(flags, metas, strict=True)
        ]
        return anchors[0][0].expand(len(metas), -1, -1), torch.stack(usable)
