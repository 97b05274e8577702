"""IoU, one coordinate at a time. MMDetection's keeps x and y in a last axis of two, which no CPU vectorises."""

import torch
from mmdet.structures.bbox import get_box_tensor
from torch import Tensor

_LEAST_AREA = 1e-6


def overlaps(first: Tensor, second: Tensor, mode: str = 'iou') -> Tensor:
    """(N, 4) and (M, 4) boxes give (N, M). With mode 'iof', the overlap is a share of the first box."""
    a, b = get_box_tensor(first).T.contiguous()[:, :, None], get_box_tensor(second).T.contiguous()
    width, height = (torch.minimum(a[i + 2], b[i + 2]).sub_(torch.maximum(a[i], b[i])).relu_() for i in (0, 1))
    common, area = width.mul_(height), (a[2] - a[0]) * (a[3] - a[1])
    whole = (area + (b[2] - b[0]) * (b[3] - b[1])).sub_(common) if mode == 'iou' else area
    return common.div_(whole.clamp_(min=_LEAST_AREA))
