"""From a decoded picture to upright 8-bit BGR pixels."""

import av
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorTrc, VideoReformatter

from mmnight.datasets.images import Pixels, stretch_to_8_bits

_HDR = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)  # PQ and HLG, which look washed out unless they are tone-mapped


def to_pixels(picture: av.VideoFrame, scaler: VideoReformatter, width: int | None = None) -> Pixels:
    """At the picture's own size, or scaled down to `width`. One `scaler` for all of a video's frames saves time."""
    scale = min(1, width / upright_size(picture)[0]) if width else 1
    columns, rows = (max(1, round(side * scale)) for side in (picture.width, picture.height))
    first, *others = picture.format.components
    thermal, hdr = not others and first.bits > 8, picture.color_trc in _HDR
    converted = scaler.reformat(
        picture,
        columns,
        rows,
        'gray16le' if thermal else 'bgr24',
        interpolation='AREA' if scale < 1 else 'BICUBIC',  # cached frames must keep the pixels that OpenCV gave
        dst_color_trc=ColorTrc.BT709 if hdr else None,
        dst_color_primaries=ColorPrimaries.BT709 if hdr else None,
        threads=1,
    ).to_ndarray()
    image = stretch_to_8_bits(converted) if thermal else converted
    return np.ascontiguousarray(np.rot90(image, _quarter_turns(picture)), np.uint8)


def upright_size(picture: av.VideoFrame) -> tuple[int, int]:
    return (picture.height, picture.width) if _quarter_turns(picture) % 2 else (picture.width, picture.height)


def _quarter_turns(picture: av.VideoFrame) -> int:
    """Anticlockwise, as a phone's or an upside-down camera's file asks."""
    return round(picture.rotation / 90)
