"""An unlabelled frame as the teacher sees it, plain, and as the student does, made harder."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from torch.utils.data import Dataset

from mmnight.datasets.images import DamageAllowance, Pixels, read_image, resize, scale_to_fit
from mmnight.datasets.sampler import Draw, seeded


class View(NamedTuple):
    """The whole of one frame."""

    draw: Draw
    pixels: Pixels
    mirrored: bool
    plain_shape: tuple[int, int]  # the height and width at which the detector takes this frame


@dataclass
class ViewDataset(Dataset[View]):
    """By default a view is plain: the frame, fitted to `frame_size`, the detector's long and short sides.

    Args:
        scale: The range of a view's size, as a share of that.
        gamma: The range of the power to which its brightness is raised.
        flip: The chance that it is mirrored.
        domain_sizes: How many of the paths belong to each domain, if the sampler is to take those in turn.
    """

    paths: np.ndarray
    frame_size: tuple[int, int]
    scale: tuple[float, float] = (1, 1)
    gamma: tuple[float, float] = (1, 1)
    flip: float = 0
    domain_sizes: Sequence[int] = ()

    def __post_init__(self) -> None:
        self._damage = DamageAllowance(len(self))

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, draw: Draw) -> View:
        frame = self._damage.first_readable(draw.sample, lambda index: read_image(str(self.paths[index])))
        with seeded(draw.seed):
            scale, gamma = (np.exp(np.random.uniform(*np.log(span))) for span in (self.scale, self.gamma))
            mirrored = np.random.random() < self.flip
        plain = np.multiply(frame.shape[:2], scale_to_fit(frame, self.frame_size))
        (height, width), (plain_height, plain_width) = np.rint([plain * scale, plain]).clip(1).astype(int).tolist()
        pixels, curve = resize(frame, width, height), 255 * np.linspace(0, 1, 256) ** gamma
        pixels = np.asarray(cv2.LUT(cv2.flip(pixels, 1) if mirrored else pixels, curve.round().astype(np.uint8)))
        return View(draw, pixels, mirrored, (plain_height, plain_width))
