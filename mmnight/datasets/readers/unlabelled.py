"""Images and videos that have no labels."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta

from mmnight.datasets.builder import unlabelled, with_paths
from mmnight.datasets.files import is_image
from mmnight.datasets.footage import Footage
from mmnight.datasets.hold_out import split_by_drive
from mmnight.datasets.readers.base import DataSet
from mmnight.datasets.records import Records
from mmnight.datasets.video import is_video

IMAGES, VIDEOS = 'images', 'videos'
_HELD_OUT_OF_VIDEOS = 0.1
_MOST_HELD_OUT = 1000  # a run detects in each of them twice


class Sampling(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What a config asks of a target that has no labels."""

    every: Annotated[float, Meta(gt=0, le=3600)] = 2.0  # the seconds between a video's frames
    most_frames: Annotated[int, Meta(gt=0)] = 30_000  # beyond this, they are further apart
    hold_out: Annotated[float, Meta(ge=0, le=0.5)] | None = None  # by default a tenth if there are videos, else none
    # A run fills these in: the keys of drives that its starting weights have met, and of those held out from them.
    trained: tuple[str, ...] = ()
    kept: tuple[str, ...] = ()


def open_folder(root: Path, files: Sequence[str], wanted: str | None, sampling: Sampling) -> DataSet | None:
    """What is held out is the `val` split."""
    images = [file for file in files if is_image(file) and wanted in (None, IMAGES)]
    videos = [file for file in files if is_video(file) and wanted in (None, VIDEOS)]
    if not images and not videos:
        return None
    footage = Footage.sample(root, videos, sampling.every, sampling.most_frames) if videos else None
    paths = {file: f'{root}/{file}' for file in images} | (footage.frames() if footage else {})
    frames = with_paths(unlabelled(root, list(paths)), list(paths.values()), **(footage.problems() if footage else {}))
    share = _HELD_OUT_OF_VIDEOS * bool(videos) if sampling.hold_out is None else sampling.hold_out
    train, held_out = split_by_drive(frames, footage, share, sampling.trained, sampling.kept)
    splits = {'train': lambda: train}
    if len(held_out):
        splits['val'] = lambda: _thinned(held_out)
    return DataSet(VIDEOS if videos else IMAGES, splits, footage)


def _thinned(frames: Records) -> Records:
    kept = np.linspace(0, len(frames) - 1, _MOST_HELD_OUT).round()
    return replace(frames.keep_images(np.isin(np.arange(len(frames)), kept)), problems={})
