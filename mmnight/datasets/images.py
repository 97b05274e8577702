"""Decoding and resizing images. Pixels are uint8 BGR arrays of shape (H, W, 3), as in MMDetection."""

import logging
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from mmnight.datasets.integrity import check_once, is_jpeg, is_whole_jpeg
from mmnight.errors import UserError
from mmnight.limits import MOST_PIXELS

Pixels = NDArray[np.uint8]
_QUARTER_TURNS = (5, 6, 7, 8)  # EXIF orientations
_CLIPPED_PERCENT = 0.5  # at each end of a deep image's range
log = logging.getLogger(__name__)


class DamagedImageError(UserError):
    @classmethod
    def at(cls, path: str) -> 'DamagedImageError':
        return cls(f'{path} cannot be read as an image. Replace or remove it.')


def read_image(path: str) -> Pixels:
    """An image of more than 8 bits is stretched to 8. A JPEG that is damaged inside is refused."""
    image_size(path)  # refuses one that is too large to decode
    try:
        content = Path(path).read_bytes()
        whole = not is_jpeg(content) or check_once(path, lambda: is_whole_jpeg(content))
    except OSError:
        raise DamagedImageError.at(path) from None
    if not whole:
        raise DamagedImageError(f'{path} cannot be read as an image: its data is damaged. Copy it again, or remove it.')
    if (image := _decode(content)) is None:
        raise DamagedImageError.at(path)
    return _three_channels(image) if image.dtype == np.uint8 else stretch_to_8_bits(image)


def is_readable(path: str) -> bool:
    """Whether `read_image` takes a file whose header `image_size` has taken. The answer is cached if it is yes."""

    def is_whole() -> bool:
        content = Path(path).read_bytes()
        return is_whole_jpeg(content) if is_jpeg(content) else _decode(content) is not None

    try:
        return check_once(path, is_whole)
    except OSError:
        return False


def stretch_to_8_bits(image: np.ndarray) -> Pixels:
    """The rule for 16-bit, float and thermal frames, of shape (H, W), (H, W, 1) or (H, W, 3).

    The frame's 0.5th percentile becomes 0 and its 99.5th 255, linearly, and alike in all channels. A thermal scene
    fills a sliver of the 16-bit range, and a few dead or hot pixels must not set the scale. NaN becomes 0.
    """
    image = image.astype(np.float64)
    finite = image[np.isfinite(image)]
    low, high = np.percentile(finite, [_CLIPPED_PERCENT, 100 - _CLIPPED_PERCENT]) if finite.size else (0, 0)
    with np.errstate(divide='ignore', invalid='ignore'):  # in a flat frame, whatever stands out above becomes 255
        levels = np.nan_to_num(((image - low) / (high - low)).clip(0, 1) * 255).round().astype(np.uint8)
    return _three_channels(levels)


def _decode(content: bytes) -> np.ndarray | None:
    """At the file's own depth, and upright. It is grey or BGR."""
    try:
        return cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    except cv2.error:
        return None


def _three_channels(image: np.ndarray) -> Pixels:
    return np.asarray(image if image.shape[2:] == (3,) else cv2.cvtColor(image, cv2.COLOR_GRAY2BGR), np.uint8)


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
