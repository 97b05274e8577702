"""Looks from a thumbnail, where the detector's own early features cannot serve. They tell fewer domains apart."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from mmnight.models.encoder import early_layers, normalised

_SIZE = (72, 128)


class Thumbnails(nn.Module):
    """From (3, H, W) BGR pixels to each early channel's mean over the upper and the lower half, and its spread."""

    def __init__(self, detector: Any) -> None:
        super().__init__()
        self.layers, self.preprocessor = copy.deepcopy(early_layers(detector)).eval(), detector.data_preprocessor

    def forward(self, pixels: Tensor) -> Tensor:
        sides = torch._shape_as_tensor(pixels)  # which a trace follows
        for axis, cells in enumerate(_SIZE, start=1):  # two samples a cell, each way
            pixels = pixels.index_select(axis, (2 * torch.arange(2 * cells) + 1) * sides[axis] // (4 * cells))
        thumbnail = nn.functional.avg_pool2d(pixels[None].to(next(self.layers.parameters()).device).float(), 2)
        features = self.layers(normalised(self.preprocessor, thumbnail))[0]
        halves = (half.mean(dim=(1, 2)) for half in features.chunk(2, dim=1))
        return torch.cat([*halves, features.flatten(1).std(dim=1)])
