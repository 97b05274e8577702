"""Images and videos that have no labels."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from mmnight.datasets.builder import unlabelled, with_paths
from mmnight.datasets.files import is_image
from mmnight.datasets.footage import Footage
from mmnight.datasets.readers.base import DataSet, folder_of
from mmnight.datasets.rides import ride_of
from mmnight.datasets.video import is_video
from mmnight.storage import digest

IMAGES, VIDEOS = 'images', 'videos'
_HELD_OUT_OF_VIDEOS = 0.1
_MOST_HELD_OUT = 1000  # a run detects in each of them twice


class Sampling(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What a config asks of a target that has no labels."""

    every: Annotated[float, Meta(gt=0, le=3600)] = 2.0  # the seconds between a video's frames
    most_frames: Annotated[int, Meta(gt=0)] = 30_000  # beyond this, they are further apart
    hold_out: Annotated[float, Meta(ge=0, le=0.5)] | None = None  # by default a tenth if there are videos, else none


def open_folder(root: Path, files: Sequence[str], wanted: str | None, sampling: Sampling) -> DataSet | None:
    """What is held out is the `val` split."""
    images = [file for file in files if is_image(file) and wanted in (None, IMAGES)]
    videos = [file for file in files if is_video(file) and wanted in (None, VIDEOS)]
    if not images and not videos:
        return None
    footage = Footage.sample(root, videos, sampling.every, sampling.most_frames) if videos else None
    filmed = footage.frames() if footage else {}
    paths = {file: f'{root}/{file}' for file in images} | filmed
    frames = with_paths(unlabelled(root, list(paths)), list(paths.values()))
    share = _HELD_OUT_OF_VIDEOS * bool(videos) if sampling.hold_out is None else sampling.hold_out
    candidates = list(filmed or paths)  # the images beside videos may be only thumbnails
    held_out = np.isin(frames.names, np.array(candidates)[_held_out(candidates, share)])
    train = frames.keep_images(~held_out)
    splits = {'train': partial(with_paths, train, train.paths.tolist(), **(footage.problems() if footage else {}))}
    if held_out.any():
        splits['val'] = partial(frames.keep_images, _thinned(held_out))
    return DataSet(VIDEOS if videos else IMAGES, splits, footage)


def group_of(name: str) -> str:
    """Frames of one video, ride or folder are alike."""
    return ride_of(name) or folder_of(name)


def _held_out(names: Sequence[str], share: float) -> NDArray[np.bool_]:
    """Whole groups, drawn by their names. If there is only one, its last frames."""
    groups = [group_of(name) for name in names]
    order = sorted(set(groups), key=digest)
    if share == 0 or len(names) < 2:
        return np.zeros(len(names), bool)
    if len(order) == 1:
        in_time = sorted(names, key=lambda name: re.sub(r'\d+', lambda digits: digits[0].zfill(20), name))
        return np.isin(names, in_time[-max(1, round(share * len(names))) :])
    sizes = Counter(groups)
    chosen, room = set(), share * len(names)
    for group in order:
        if sizes[group] <= room:
            chosen.add(group)
            room -= sizes[group]
    others = sorted(set(order) - chosen, key=lambda group: (sizes[group], group))
    if room > share * len(names) / 2 and len(others) > 1:  # only scraps fitted
        chosen.add(others[0])
    return np.isin(groups, list(chosen))


def _thinned(kept: NDArray[np.bool_]) -> NDArray[np.bool_]:
    places = np.flatnonzero(kept)
    return np.isin(np.arange(len(kept)), places[np.linspace(0, len(places) - 1, _MOST_HELD_OUT).round().astype(int)])
