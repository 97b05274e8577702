"""Some of MMDetection 3.3's heads fail for want of something that it never gave them."""

from collections.abc import Callable
from typing import Any

from mmdet.models.dense_heads import CenterNetHead, SSDHead
from mmengine.logging import MessageHub
from torch import nn

from mmnight.upstream.wrapping import wrap_method


def repair_heads(detector: nn.Module) -> None:
    for head in detector.modules():
        if isinstance(head, SSDHead) and not hasattr(head, 'loss_cls'):
            head.loss_cls = None  # prediction reads every dense head's
        elif isinstance(head, CenterNetHead):
            wrap_method(head, 'predict_by_feat', _with_borders)


def _with_borders(_head: Any, predict: Callable[..., Any], *outputs: Any, batch_img_metas: Any, **options: Any) -> Any:
    """CenterNet shifts its boxes by a `border`, which only its own test pipeline adds. It also takes views of its
    outputs, which those in channels-last order do not allow.
    """
    maps = ([level.contiguous() for level in output] for output in outputs)
    metas = [{'border': (0, 0, 0, 0), **meta} for meta in batch_img_metas]
    return predict(*maps, batch_img_metas=metas, **options)


def supply_epoch() -> None:
    """TOOD's loss reads the epoch from the message hub, where only a runner puts one."""
    hub = MessageHub.get_current_instance()
    hub.update_info('epoch', hub.get_info('epoch', 0))
