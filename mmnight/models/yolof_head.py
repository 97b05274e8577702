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

from mmnight.models.ignore_regions import centres_of, inside
from mmnight.models.uniform_matching import BACKGROUND, IGNORE, match_uniformly

_ON_IGNORE_REGION = 0.3  # the IoU of an anchor's prediction


def _padded(tensors: Sequence[Tensor]) -> Tensor:
    """Stack tensors of different lengths, padded with zeros to a length of at least one."""
    filler = tensors[0].new_zeros(1, *tensors[0].shape[1:])
    return pad_sequence([*tensors, filler], batch_first=True)[:-1]


def _targets(truth: InstanceData, ignored: InstanceData | None) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """An image's boxes, labels and weights, and its plain ignore regions. The soft ones come first, so a sure box
    wins any anchor that both want equally.
    """
    sure = truth.bboxes, truth.labels, truth.bboxes.new_ones(len(truth))
    if ignored is None or 'weights' not in ignored:
        return *sure, truth.bboxes[:0] if ignored is None else ignored.bboxes
    soft = ignored[ignored.weights > 0]
    boxes, labels, weights = map(torch.cat, zip((soft.bboxes, soft.labels, soft.weights), sure, strict=True))
    return boxes, labels, weights, ignored.bboxes[ignored.weights == 0]


@MODELS.register_module()
class StableYOLOFHead(YOLOFHead):
    """Differs from `YOLOFHead` in four ways: implicit objectness is a log-sum-exp in fp32, a whole batch is
    matched at once, anchors centred in an ignore region are not trained as background, and a region with a weight w
    above 0 is a soft label: w of an object, and 1 - w of background.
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

        unsure = batch_gt_instances_ignore or [None] * len(batch_gt_instances)
        *columns, regions = zip(*map(_targets, batch_gt_instances, unsure), strict=True)
        boxes, labels, weights = map(_padded, columns)
        thresholds = self.assigner.match_times, self.assigner.pos_ignore_thr, self.assigner.neg_ignore_thr
        box_of_anchor, candidates, positive = match_uniformly(
            anchors, predicted, usable, boxes, weights > 0, *thresholds
        )

        if any(len(region) for region in regions):
            ignored = inside(centres_of(anchors), _padded(regions))
            ignored |= bbox_overlaps(predicted.detach(), _padded(regions)).amax(dim=2) > _ON_IGNORE_REGION
            box_of_anchor = box_of_anchor.masked_fill(ignored & (box_of_anchor == BACKGROUND), IGNORE)

        matched, box = box_of_anchor >= 0, box_of_anchor.clamp(min=0)
        belief = weights.gather(1, box) * matched
        positives = reduce_mean(belief.sum(dim=1).clamp(min=1).sum())
        scores = scores.permute(0, 2, 3, 1).reshape(-1, self.cls_out_channels)
        targets = torch.where(matched, labels.gather(1, box), self.num_classes).flatten()
        trained = (belief + (box_of_anchor == BACKGROUND)).flatten()
        loss_cls = self.loss_cls(scores, targets, trained, avg_factor=positives)
        if any(region is not None and 'weights' in region for region in unsure):
            doubt, background = (matched * (1 - belief)).flatten(), torch.full_like(targets, self.num_classes)
            loss_cls = loss_cls + self.loss_cls(scores, background, doubt, avg_factor=positives)
        loss_bbox = self.loss_bbox(
            predicted.take_along_dim(candidates.flatten(1)[..., None], dim=1).flatten(0, 1),
            boxes.repeat(1, candidates.shape[1], 1).flatten(0, 1),
            reduction_override='none',
        )
        regressed = (positive * weights[:, None]).flatten()
        return dict(loss_cls=loss_cls, loss_bbox=(loss_bbox * regressed).sum() / positives)

    def _anchors(self, scores: Tensor, metas: list[dict[str, Any]]) -> tuple[Tensor, Tensor]:
        """The (B, A, 4) anchors, and which of them lie on their image."""
        anchors, flags = self.get_anchors([scores.shape[-2:]], metas, device=scores.device)
        usable = [
            anchor_inside_flags(anchors[0][0], valid, meta['img_shape'][:2], self.train_cfg['allowed_border'])
            for (valid,), meta in zip(flags, metas, strict=True)
        ]
        return anchors[0][0].expand(len(metas), -1, -1), torch.stack(usable)
