"""The pairs of stage 2: a day image and its synthetic twin."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

from mmnight.datasets.frames import find_stand_ins
from mmnight.datasets.images import DamageAllowance, Pixels, read_image, resize, scale_to_fit
from mmnight.datasets.sampler import Draw, seeded
from mmnight.datasets.styles import StyleBank


class PairDataset(Dataset[torch.Tensor]):
    """Each item is uint8 BGR of shape (2, 3, H, W): the image, then its twin, both whole or in the same crop.

    Args:
        twins: A bank of Fourier styles, or a folder of translated images named like the originals.
        size: The width and height of a pair.
        frame_size: Larger frames are first shrunk to fit these long and short sides, the detector's input,
            so that beta means the same here as in its pipeline.
        crop_prob: The share of pairs that are crops.
        crop_scale: The range of a crop's sides, as shares of the frame's.
    """

    def __init__(
        self,
        paths: Sequence[str],
        twins: StyleBank | str,
        size: tuple[int, int],
        frame_size: tuple[int, int] | None,
        crop_prob: float,
        crop_scale: tuple[float, float],
    ) -> None:
        self.paths = np.array(paths, str)
        self.twins: StyleBank | np.ndarray
        if isinstance(twins, StyleBank):
            self.twins = twins
        else:
            translated = find_stand_ins(paths, twins)
            self.paths, self.twins = self.paths[translated != ''], translated[translated != '']
        self.size = size
        self.frame_size = frame_size
        self.crop_prob = crop_prob
        self.crop_scale = crop_scale
        self._damage = DamageAllowance(len(self))

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, draw: Draw) -> torch.Tensor:
        with seeded(draw.seed):
            image, twin = self._damage.first_readable(draw.sample, self._frames)
            crop = self._crop(*image.shape[:2])
        pair = np.stack([resize(frame[crop], *self.size) for frame in (image, twin)])
        return torch.from_numpy(pair).permute(0, 3, 1, 2)

    def _frames(self, index: int) -> tuple[Pixels, Pixels]:
        image = read_image(str(self.paths[index]))
        height, width = image.shape[:2]
        if self.frame_size is not None:
            scale = min(1, scale_to_fit(image, self.frame_size))
            height, width = round(height * scale), round(width * scale)
            image = resize(image, width, height)
        if isinstance(self.twins, StyleBank):
            return image, self.twins.stylise(image, *self.twins.draw())
        return image, resize(read_image(str(self.twins[index])), width, height)

    def _crop(self, height: int, width: int) -> tuple[slice, slice]:
        scale = np.random.uniform(*self.crop_scale) if np.random.random() < self.crop_prob else 1
        rows, columns = max(1, round(height * scale)), max(1, round(width * scale))
        top, left = np.random.randint(height - rows + 1), np.random.randint(width - columns + 1)
        return slice(top, top + rows), slice(left, left + columns)


def image_paths(dataset: Any) -> list[str]:
    """The files of any MMDetection data set."""
    while not hasattr(dataset, 'get_data_info'):
        dataset = dataset.dataset  # such as MultiImageMixDataset
    return [dataset.get_data_info(index)['img_path'] for index in range(len(dataset))]
