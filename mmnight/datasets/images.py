"""Decoding and resizing images. Pixels are uint8 BGR arrays of shape (H, W, 3), as in MMDetection."""

import logging
from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from mmnight.errors import UserError
from mmnight.limits import MOST_PIXELS

Pixels = NDArray[np.uint8]
_QUARTER_TURNS = (5, 6, 7, 8)  # EXIF orientations
log = logging.getLogger(__name__)


class DamagedImageError(UserError):
    @classmethod
    def at(cls, path: str) -> 'DamagedImageError':
        return cls(f'{path} cannot be read as an image. Replace or remove it.')


def read_image(path: str) -> Pixels:
    image_size(path)  # refuses one that is too large to decode
    try:
        image = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)
    except (OSError, cv2.error):
        image = None
    if image is None:
        raise DamagedImageError.at(path)
    return np.asarray(image, np.uint8)


def image_size(path: str) -> tuple[int, int]:
    """Width and height as decoded, with any EXIF rotation, from the file's header alone."""
    try:
        with Image.open(path) as image:
            if image.width * image.height > MOST_PIXELS:
                raise Image.DecompressionBombError
            turned = 'exif' in image.info and image.getexif().get(ExifTags.Base.Orientation) in _QUARTER_TURNS
            return image.size[::-1] if turned else image.size
    except Image.DecompressionBombError:
        raise DamagedImageError(f'{path} is over the limit of {MOST_PIXELS:,} pixels. Scale it down.') from None
    except OSError:
        raise DamagedImageError.at(path) from None


def scale_to_fit(image: Pixels, size: tuple[int, int]) -> float:
    """The factor at which an image just fits these long and short sides."""
    return min(max(size) / max(image.shape[:2]), min(size) / min(image.shape[:2]))


def resize(image: Pixels, width: int, height: int) -> Pixels:
    if image.shape[:2] == (height, width):
        return image
    interpolation = cv2.INTER_AREA if width < image.shape[1] else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(image, (width, height), interpolation=interpolation), np.uint8)


class DamageAllowance:
    """Lets a long run go on past a few damaged images out of `count`: 1% of them, and always one."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.allowed = min(count - 1, max(1, count // 100))
        self.damaged: set[str] = set()

    def first_readable[T](self, index: int, load: Callable[[int], T]) -> T:
        """`load(index)`, or else the next index that loads. Each damaged file is named once."""
        for offset in range(self.count):
            try:
                return load((index + offset) % self.count)
            except DamagedImageError as error:
                if str(error) in self.damaged:
                    continue
                self.damaged.add(str(error))
                if len(self.damaged) > self.allowed:
                    break
                log.warning('%s Skipping it.', error)
        listing = '\n'.join(sorted(self.damaged)[:5])
        raise UserError(f'More than {self.allowed} of {self.count} images are damaged:\n{listing}')
