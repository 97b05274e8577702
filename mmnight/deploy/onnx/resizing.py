"""OpenCV's bilinear resize, in its own fixed-point arithmetic.

ONNX's `Resize` rounds differently. About a tenth of the pixels would be a grey level off, and that moves boxes.
"""

import torch
from torch import Tensor

from mmnight.deploy.onnx.heads import shape_of

_ONE = 2048  # weights have 11 bits


def resize_to_fit(image: Tensor, long_side: int, short_side: int) -> Tensor:
    """`Resize(keep_ratio=True)` for uint8 pixels of shape (H, W, C). The result is int32."""
    sides = shape_of(image)[:2].double()
    # Every number here has an axis, since the exporter would turn a scalar into fp32.
    limits = torch.tensor([long_side, short_side], dtype=torch.float64)
    scale = (limits / sides.topk(2).values).amin(dim=0, keepdim=True)
    height, width = (sides * scale + 0.5).floor().split(1)
    across = _taps(sides[1:], width)
    quarters = []
    for rows, row_weights in _taps(sides[:1], height):
        lines = image.index_select(0, rows).int()
        left, right = (lines.index_select(1, columns) * weights[:, None] for columns, weights in across)
        quarters.append(_shift(_shift(left + right, 4) * row_weights[:, None, None], 16))
    return _shift(quarters[0] + quarters[1] + 2, 2)


def _taps(old: Tensor, new: Tensor) -> list[tuple[Tensor, Tensor]]:
    """The places and weights of the old pixel before each new one's centre, and of the one after."""
    centres = ((torch.arange(new.long()[0]).double() + 0.5) * (old / new) - 0.5).float()  # type: ignore[call-overload]
    before = centres.floor()
    taps = (before, 1 - (centres - before)), (before + 1, centres - before)
    return [(torch.minimum(at.relu().long(), old.long() - 1), (share * _ONE).round().int()) for at, share in taps]


def _shift(values: Tensor, bits: int) -> Tensor:
    return torch.div(values, 2**bits, rounding_mode='trunc')
