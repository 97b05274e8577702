"""Two views of an unlabelled frame: a plain one for the teacher, and a harder one for the student."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from mmnight.datasets.images import DamageAllowance, Pixels, read_image, resize, scale_to_fit
from mmnight.datasets.sampler import Draw, seeded


class Views(NamedTuple):
    """Both are uint8 BGR of shape (3, H, W), and show the whole frame."""

    plain: Tensor
    hard: Tensor
    mirrored: bool  # the hard one is

    def carry(self, boxes: Tensor) -> Tensor:
        """(N, 4) boxes of the plain view, in the hard one."""
        (_, height, width), (_, plain_height, plain_width) = self.hard.shape, self.plain.shape
        x1, y1, x2, y2 = (boxes * boxes.new_tensor([width / plain_width, height / plain_height] * 2)).unbind(1)
        return torch.stack([width - x2, y1, width - x1, y2] if self.mirrored else [x1, y1, x2, y2], dim=1)


@dataclass
class ViewDataset(Dataset[Views]):
    """The plain view fits `frame_size`, the detector's long and short sides.

    Args:
        scale: The range of the hard view's size, as a share of that.
        gamma: The range of the power to which the hard view's brightness is raised.
    """

    paths: np.ndarray
    frame_size: tuple[int, int]
    scale: tuple[float, float]
    gamma: tuple[float, float]

    def __post_init__(self) -> None:
        self._damage = DamageAllowance(len(self))

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, draw: Draw) -> Views:
        frame = self._damage.first_readable(draw.sample, lambda index: read_image(str(self.paths[index])))
        with seeded(draw.seed):
            hard, mirrored = self._sized(frame, np.random.uniform(*self.scale)), np.random.random() < 0.5
            curve = np.linspace(0, 1, 256) ** np.exp(np.random.uniform(*np.log(self.gamma)))
        hard = np.asarray(cv2.LUT(cv2.flip(hard, 1) if mirrored else hard, (255 * curve).round().astype(np.uint8)))
        plain, student = (torch.from_numpy(view).permute(2, 0, 1) for view in (self._sized(frame, 1), hard))
        return Views(plain, student, mirrored)

    def _sized(self, frame: Pixels, scale: float) -> Pixels:
        height, width = frame.shape[:2]
        scale *= scale_to_fit(frame, self.frame_size)
        return resize(frame, round(width * scale), round(height * scale))
