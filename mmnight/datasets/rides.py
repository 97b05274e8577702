"""Which frames were filmed on one drive. They share a camera, streets and weather, so they are not independent."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from mmnight.datasets.drives import Recording, drives_of
from mmnight.datasets.names import image_key
from mmnight.datasets.video import VIDEO_SUFFIXES
from mmnight.errors import UserError

Half = Literal['even', 'odd']
IDD_CAMERAS = ('frontFar', 'frontNear', 'sideLeft', 'sideRight', 'rearNear', 'highquality_16k')
_CAMERA = '|'.join(IDD_CAMERAS).lower()
_BDD = re.compile(r'(?:.*/)?([0-9a-f]{8})-[0-9a-f]{8}')  # ride-clip
_IDD = re.compile(rf'(?:.*/)?(?:{_CAMERA})/([^/]+?)(?:_?(?:{_CAMERA}))?/[^/]+')  # camera/sequence[_camera]/frame
_VIDEO = re.compile(rf'(?:.*/)?([^/]+(?:{"|".join(map(re.escape, VIDEO_SUFFIXES))}))-\d+')  # video-frame


def rides_of(names: Iterable[str]) -> NDArray[np.int64]:
    """Each frame's ride, numbered from 0. A frame whose name shows none is a ride of its own."""
    names = list(names)
    videos = sorted(set(filter(None, map(video_of, names))))
    drives = drives_of([Recording(video.replace('__', '/')) for video in videos])
    first_of_drive = {videos[place]: videos[drive[0]] for drive in drives for place in drive}
    rides = [first_of_drive.get(video_of(name)) or ride_of(name) or name for name in names]
    return np.unique(rides, return_inverse=True)[1]


def in_half(names: Sequence[str], half: Half | None) -> NDArray[np.bool_]:
    """Which of BDD100K's frames are of a ride whose hexadecimal number is even, or odd. With no half, all."""
    if half is None:
        return np.ones(len(names), bool)
    if other := [name for name in names if not _BDD.fullmatch(image_key(name))]:
        raise UserError(f"--rides needs BDD100K's frame names, and '{other[0]}' is not one.")
    kept = np.array([int(ride_of(name), 16) % 2 == (half == 'odd') for name in names])
    if not kept.any():
        raise UserError(f'No scored frame is of a ride with an {half} number. Leave --rides out.')
    return kept


def ride_of(name: str) -> str:
    """Empty unless the name is BDD100K's, IDD's, or that of a frame sampled from a video."""
    matches = (pattern.fullmatch(image_key(name)) for pattern in (_BDD, _IDD, _VIDEO))
    return next((match[1] for match in matches if match), '')


def video_of(name: str) -> str:
    """The video that a sampled frame is named after, in lower case; otherwise empty."""
    return match[1] if (match := _VIDEO.fullmatch(image_key(name))) else ''
