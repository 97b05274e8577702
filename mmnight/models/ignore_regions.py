"""Making any detector ignore its ignore regions, most of which MMDetection's heads train as background.

One rule holds for all. An anchor, point, proposal or query has no loss if it is matched to no object and its centre
lies in a region. Matching never sees the regions, so an object inside one trains as it would outside. The assigners'
own `ignore_iof_thr` is switched off: it drops those objects, and does nothing in an image with no boxes.

The regions travel in the metainfo of each image and of its `gt_instances`, which reach every head's targets. Each
family of heads then needs one wrapper, where it settles what is background. `engine/trial.py` tests the outcome.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any
from unittest.mock import patch

import torch
from mmdet.models import dense_heads
from mmdet.models.dense_heads.base_dense_head import BaseDenseHead
from mmdet.models.losses import DDQAuxLoss, GaussianFocalLoss
from mmdet.models.roi_heads import BaseRoIHead, BBoxHead
from mmdet.models.task_modules import BaseAssigner, BaseSampler, MaxIoUAssigner, MlvlPointGenerator
from mmdet.structures.bbox import get_box_tensor
from mmengine.structures import InstanceData
from torch import Tensor, nn

from mmnight.upstream.wrapping import wrap_method

Method = Callable[..., Any]
Levels = Sequence[Tensor]
Carrier = Any  # of the regions: an image's `gt_instances`, or its metainfo

_KEY = 'ignore_regions'
_TRUTHS, _METAS = -3, -2  # their places among the arguments of every dense head's `loss_by_feat`
_IGNORED = -1  # as an `AssignResult` marks it
_NO_OBJECT = -1e4  # a logit whose sigmoid is exactly 0


def centres_of(boxes: Any) -> Tensor:
    """(..., 4) corners give (..., 2)."""
    corners = get_box_tensor(boxes)
    return (corners[..., :2] + corners[..., 2:4]) / 2


def inside(points: Tensor, boxes: Tensor) -> Tensor:
    """Whether each of (..., N, 2) points lies in any of (..., M, 4) boxes: (..., N). An empty box holds none."""
    x, y = (points[..., None, :, axis].contiguous() for axis in (0, 1))
    left, top, right, bottom = boxes[..., None].unbind(dim=-2)
    return ((x >= left) & (x < right) & (y >= top) & (y < bottom)).any(dim=-2)


def mask_ignore_regions(detector: nn.Module) -> None:
    """Change a built detector's loss, and none of its weights. On a batch with no regions it stays bit-identical."""
    wrap_method(detector, 'loss', _attach_regions)
    for module in detector.modules():
        for assigner in _parts(module, BaseAssigner):
            assigner.ignore_iof_thr = -1
            if isinstance(module, BaseDenseHead):
                on_points = isinstance(getattr(module, 'prior_generator', None), MlvlPointGenerator)
                on_boxes = isinstance(assigner, MaxIoUAssigner) or not on_points
                wrap_method(assigner, 'assign', _assign_boxes if on_boxes else _assign_points)
        if isinstance(module, BaseRoIHead):
            for sampler in _parts(module, BaseSampler):
                wrap_method(sampler, 'sample', _mark_rois)
        wrappers = dict(_FAMILIES[kind] for kind in reversed(type(module).__mro__) if kind in _FAMILIES)
        for name, wrapper in wrappers.items():
            wrap_method(module, name, wrapper)


def _parts(module: nn.Module, kind: type) -> Iterator[Any]:
    """Its attributes of that kind. A cascade has a list, with one for each stage."""
    for value in vars(module).values():
        yield from (part for part in (value if isinstance(value, list) else [value]) if isinstance(part, kind))


def _attach_regions(_detector: Any, loss: Method, batch_inputs: Tensor, batch_data_samples: Any, **kwargs: Any) -> Any:
    for sample in batch_data_samples:
        ignored = sample.get('ignored_instances')
        for carrier in (sample, sample.gt_instances):
            carrier.set_metainfo({_KEY: get_box_tensor(ignored.bboxes) if ignored else None})
    return loss(batch_inputs, batch_data_samples, **kwargs)


def _has_regions(*truths: Carrier) -> bool:
    return any(truth.get(_KEY) is not None for truth in truths)


def _in_regions(points: Tensor, truth: Carrier) -> Tensor:
    return inside(points, truth.get(_KEY) if _has_regions(truth) else points.new_zeros(0, 4))


# Heads that weight each prior by what their assigner says: RetinaNet, RPN, SSD, ATSS, GFL, TOOD, RTMDet, YOLOv3.


def _assign_boxes(_assigner: Any, assign: Method, *args: Any, **kwargs: Any) -> Any:
    return _assign(centres_of, assign, *args, **kwargs)


def _assign_points(_assigner: Any, assign: Method, *args: Any, **kwargs: Any) -> Any:
    return _assign(lambda priors: priors[:, :2], assign, *args, **kwargs)  # the other columns are strides


def _assign(locate: Callable[[Tensor], Tensor], assign: Method, *args: Any, **kwargs: Any) -> Any:
    given = [value for value in (*args, *kwargs.values()) if isinstance(value, InstanceData)]  # in no fixed order
    if (truth := next(filter(_has_regions, given), None)) is None:
        return assign(*args, **kwargs)
    predicted = next(instances for instances in given if 'priors' in instances)

    def unless_regions(value: Any) -> Any:
        """FSAF's assigner has no threshold to switch off."""
        return None if isinstance(value, InstanceData) and value is not truth and value is not predicted else value

    result = assign(*map(unless_regions, args), **{key: unless_regions(value) for key, value in kwargs.items()})
    ignored = (result.gt_inds == 0) & _in_regions(locate(predicted.priors), truth)
    result.gt_inds = result.gt_inds.masked_fill(ignored, _IGNORED)
    return result


# R-CNN heads. An ignored RoI is still sampled, and gets no weight. Were it dropped, a head could be left with no RoIs
# and so with no gradient, for which the other ranks would wait.


def _mark_rois(
    _sampler: Any, sample: Method, assigned: Any, proposals: InstanceData, truth: InstanceData, **kwargs: Any
) -> Any:
    result = sample(assigned, proposals, truth, **kwargs)
    if _has_regions(truth):
        result.neg_ignored = _in_regions(centres_of(result.neg_priors), truth)
    return result


def _roi_targets(head: Any, get_targets: Method, sampling_results: Sequence[Any], *args: Any, **kwargs: Any) -> Any:
    labels, weights, *others = get_targets(sampling_results, *args, **kwargs)
    if any(hasattr(result, 'neg_ignored') for result in sampling_results):
        ignored = [getattr(r, 'neg_ignored', torch.zeros_like(r.neg_inds, dtype=torch.bool)) for r in sampling_results]
        background = labels == head.num_classes
        weights = weights.masked_fill(background.masked_scatter(background, torch.cat(ignored)), 0)
    return labels, weights, *others


# DETRs. A query lies where the box that it predicts does.


def _query_targets(
    head: Any, get_targets: Method, scores: Tensor, boxes: Tensor, truth: InstanceData, meta: dict[str, Any]
) -> Any:
    labels, weights, *others = get_targets(scores, boxes, truth, meta)
    if _has_regions(truth):
        height, width = meta['img_shape']
        centres = torch.stack([boxes[:, 0].float() * width, boxes[:, 1].float() * height], dim=1)
        weights = weights.masked_fill((labels == head.num_classes) & _in_regions(centres, truth), 0)
    return labels, weights, *others


def _denoising_targets(_head: Any, get_targets: Method, truth: InstanceData, *args: Any, **kwargs: Any) -> Any:
    """DINO pads each image's denoising queries with blank ones. They learn background wherever they look."""
    labels, weights, *others, positive, negative = get_targets(truth, *args, **kwargs)
    if _has_regions(truth):
        weights = weights * torch.zeros_like(weights).index_fill_(0, torch.cat([positive, negative]), 1)
    return labels, weights, *others, positive, negative


def _dense_query_targets(_loss: Any, get_targets: Method, scores: Tensor, boxes: Tensor, *args: Any) -> Any:
    """DDQ has a second loss, on boxes in pixels. The image's metainfo is its last argument."""
    labels, weights, *others = get_targets(scores, boxes, *args)
    ignored = (labels == scores.shape[1]) & _in_regions(centres_of(boxes), args[-1])
    return labels, weights.masked_fill(ignored, 0), *others


# Heads that weight no prior. Their loss is shown a score of 0 at each ignored cell, which costs nothing as background.


def _point_loss(head: Any, loss_by_feat: Method, scores: Levels, *args: Any) -> Any:
    """FCOS, VFNet, FoveaBox and CenterNet2 flatten their scores by level, and within a level by image."""
    cells = _ignored_cells(scores, MlvlPointGenerator(head.strides), args[_TRUTHS])
    with _zero_scores(head.loss_cls, cells, lambda levels: torch.cat([level.view(-1, 1) for level in levels])):
        return loss_by_feat(scores, *args)


def _objectness_loss(head: Any, loss_by_feat: Method, scores: Levels, *args: Any) -> Any:
    """YOLOX learns background by objectness alone, which it flattens by image, and within an image by level."""
    cells = _ignored_cells(scores, MlvlPointGenerator(head.strides), args[_TRUTHS])
    with _zero_scores(head.loss_obj, cells, lambda levels: torch.cat(levels, dim=1).view(-1, 1)):
        return loss_by_feat(scores, *args)


def _heatmap_loss(head: Any, loss_by_feat: Method, scores: Levels, *args: Any) -> Any:
    """CenterNet keeps its one heatmap as (B, C, H, W), and has no stride of its own."""
    size, heatmap = args[_METAS][0]['batch_input_shape'], scores[0]
    strides = size[1] / heatmap.shape[3], size[0] / heatmap.shape[2]
    cells = _ignored_cells(scores, MlvlPointGenerator([strides]), args[_TRUTHS])
    with _zero_scores(head.loss_center_heatmap, cells, lambda levels: levels[0].view_as(heatmap[:, :1])):
        return loss_by_feat(scores, *args)


def _auto_assign_loss(head: Any, loss_by_feat: Method, scores: Levels, *args: Any) -> Any:
    """AutoAssign has no loss module, and matches every point in a box to that box."""
    if cells := _ignored_cells(scores, head.prior_generator, args[_TRUTHS], spare_boxes=True):
        scores = [s.masked_fill(c.view_as(s[:, :1]), _NO_OBJECT) for s, c in zip(scores, cells, strict=True)]
    return loss_by_feat(scores, *args)


def _free_anchor_loss(head: Any, loss_by_feat: Method, scores: Levels, *args: Any) -> Any:
    """FreeAnchor has one loss for its bags of anchors on objects, and another that takes (B, anchors, C) chances."""
    cells, background_loss = _ignored_cells(scores, head.prior_generator, args[_TRUTHS]), head.negative_bag_loss

    def masked(chances: Tensor, on_object: Tensor) -> Tensor:
        ignored = torch.cat(cells, dim=1)[..., None] & ~on_object.any(dim=2, keepdim=True)
        return background_loss(chances.masked_fill(ignored, 0), on_object)

    with patch.object(head, 'negative_bag_loss', masked) if cells else nullcontext():
        return loss_by_feat(scores, *args)


def _ignored_cells(
    scores: Levels, generator: Any, truths: Sequence[InstanceData], spare_boxes: bool = False
) -> list[Tensor]:
    """For each (B, C, H, W) level, which of its (B, priors) lie in a region. It is empty if no image has a region."""
    if not _has_regions(*truths):
        return []
    levels = generator.grid_priors([level.shape[2:] for level in scores], device=scores[0].device)
    priors = torch.cat(levels)
    points = priors if isinstance(generator, MlvlPointGenerator) else centres_of(priors)
    cells = torch.stack([_in_regions(points, truth) for truth in truths])
    if spare_boxes:
        cells &= ~torch.stack([inside(points, get_box_tensor(truth.bboxes)) for truth in truths])
    return [part.contiguous() for part in cells.split([len(level) for level in levels], dim=1)]


def _zero_scores(
    loss: nn.Module, cells: list[Tensor], arrange: Callable[[list[Tensor]], Tensor]
) -> AbstractContextManager[Any]:
    """Within this, `loss(scores, targets)` sees a score of 0 in those of the cells that have no object.

    `arrange` gives the cells the shape of the scores, with 1 in place of the classes.
    """

    def before_loss(_loss: nn.Module, args: tuple[Any, ...]) -> tuple[Any, ...]:
        scores, targets, *others = args
        on_heatmap = isinstance(loss, GaussianFocalLoss)
        if targets.is_floating_point():  # one for each class
            matched = (targets == 1 if on_heatmap else targets > 0).any(dim=1, keepdim=True)
        else:
            matched = targets[:, None] < scores.shape[1]
        return scores.masked_fill(arrange(cells) & ~matched, 0 if on_heatmap else _NO_OBJECT), targets, *others

    return loss.register_forward_pre_hook(before_loss) if cells else nullcontext()


# The method to wrap in each family, and its wrapper. For each method, a head takes its nearest base class's.
_FAMILIES: dict[type, tuple[str, Method]] = {
    BBoxHead: ('get_targets', _roi_targets),
    dense_heads.DETRHead: ('_get_targets_single', _query_targets),
    dense_heads.DINOHead: ('_get_dn_targets_single', _denoising_targets),
    DDQAuxLoss: ('_get_target_single', _dense_query_targets),
    dense_heads.FCOSHead: ('loss_by_feat', _point_loss),
    dense_heads.FoveaHead: ('loss_by_feat', _point_loss),
    dense_heads.CenterNetUpdateHead: ('loss_by_feat', _point_loss),
    dense_heads.YOLOXHead: ('loss_by_feat', _objectness_loss),
    dense_heads.CenterNetHead: ('loss_by_feat', _heatmap_loss),
    dense_heads.AutoAssignHead: ('loss_by_feat', _auto_assign_loss),
    dense_heads.FreeAnchorRetinaHead: ('loss_by_feat', _free_anchor_loss),
}
