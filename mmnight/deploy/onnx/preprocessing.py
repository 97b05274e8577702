"""The test pipeline and the data preprocessor, in steps that can be traced."""

from typing import Any

import torch
from mmcv.transforms import Pad, Resize
from torch import Tensor
from torch.nn.functional import pad

from mmnight.deploy.onnx.heads import shape_of
from mmnight.deploy.onnx.resizing import resize_to_fit
from mmnight.errors import UserError
from mmnight.models.encoder import normalised


class Pipeline:
    """`Resize`, and then any `Pad`. Pixels have the shape (H, W, 3)."""

    def __init__(self, pipeline: Any) -> None:
        resize, *self.pads, _pack = pipeline.transforms
        fits = isinstance(resize, Resize) and resize.keep_ratio and resize.scale
        if not fits or not all(isinstance(step, Pad) and _is_plain(step) for step in self.pads):
            raise UserError('export takes a test pipeline of Resize(scale=..., keep_ratio=True) and any constant Pad.')
        self.short_side, self.long_side = sorted(resize.scale)

    def resize(self, image: Tensor) -> Tensor:
        return resize_to_fit(image, self.long_side, self.short_side)

    def pad(self, image: Tensor) -> Tensor:
        for step in self.pads:
            sides = shape_of(image)[:2]
            below, right = (
                torch.tensor(step.size[::-1]).maximum(sides) - sides if step.size else -sides % step.size_divisor
            ).unbind()
            colour = torch.tensor(step.pad_val['img'] if isinstance(step.pad_val, dict) else step.pad_val).int()
            image = pad(image - colour, (0, 0, 0, right, 0, below)) + colour  # type: ignore[arg-type]
        return image


def _is_plain(step: Pad) -> bool:
    return step.padding_mode == 'constant' and not step.pad_to_square


def network_input(steps: Any, image: Tensor) -> Tensor:
    """What a detector's `data_preprocessor` makes of one image."""
    pixels = normalised(steps, image.permute(2, 0, 1)[None])
    below, right = (-shape_of(pixels)[2:] % steps.pad_size_divisor).unbind()
    return pad(pixels, (0, right, 0, below), value=steps.pad_value)
