"""Pipeline steps."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from mmcv.transforms import BaseTransform
from mmcv.transforms.utils import cache_randomness
from mmengine.registry import TRANSFORMS

from mmnight.datasets.domains import Styles
from mmnight.datasets.images import Pixels, image_size, read_image, resize
from mmnight.datasets.styles import StyleBank
from mmnight.errors import UserError


@TRANSFORMS.register_module()
class LoadFrame(BaseTransform):
    """Decodes `img_path`. A translated or enhanced copy is resized to the image that the boxes were drawn on."""

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        image = read_image(results['img_path'])
        if 'labelled_path' in results:
            image = resize(image, *image_size(results['labelled_path']))
        results.update(img=image, img_shape=image.shape[:2], ori_shape=image.shape[:2])
        return results


@TRANSFORMS.register_module()
class FourierStyleTransform(BaseTransform):
    """Gives `results['img']` the low-frequency amplitude of a random style image (eq. 4).

    Args:
        styles: A folder of images, or BDD100K for its night training frames, or the fields of a `Domain`.
        betas: One is drawn for each image. Frequencies up to floor(beta * min(H, W)) cycles are swapped.
        prob: The share of images that are restyled.
        cache_mb: The most memory that each loader worker spends on style spectra. One takes 32 KB at 720p.
    """

    def __init__(
        self, styles: Styles, betas: float | Sequence[float] = (0.01, 0.05), prob: float = 1.0, cache_mb: float = 128
    ) -> None:
        if not 0 <= prob <= 1:
            raise UserError(f'prob must be from 0 to 1, not {prob}.')
        self.bank = StyleBank(styles, betas, cache_mb)
        self.prob = prob

    @cache_randomness
    def _draw(self) -> tuple[int, float] | None:
        return self.bank.draw() if np.random.random() < self.prob else None

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        image = results['img']
        pixels = raw_pixels(image, 'FourierStyleTransform')
        if draw := self._draw():
            results['img'] = self.bank.stylise(pixels, *draw).astype(image.dtype, copy=False)
        return results

    def __repr__(self) -> str:
        return f'FourierStyleTransform({len(self.bank.paths)} styles, betas={self.bank.betas}, prob={self.prob})'


def raw_pixels(image: np.ndarray, step: str) -> Pixels:
    if image.ndim != 3 or image.shape[2] != 3 or (image.dtype != np.uint8 and not _is_raw(image)):
        raise UserError(
            f'{step} needs colour pixels from 0 to 255, before any normalisation. '
            f'It was given {image.dtype} of shape {image.shape}, from {image.min()} to {image.max()}.'
        )
    return image if image.dtype == np.uint8 else image.round().astype(np.uint8)


def _is_raw(image: np.ndarray) -> bool:
    """True of what `to_float32=True` loads, and false of pixels that were scaled or centred."""
    return bool(image.min() >= 0 and image.max() <= 255 and (image.max() > 1 or not image.any()))
