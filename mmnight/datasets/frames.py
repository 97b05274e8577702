"""A domain as a detector meets it: under the detector's classes, with the file to decode for each frame."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mmnight.datasets.builder import with_paths
from mmnight.datasets.domains import Domain
from mmnight.datasets.files import is_image, walk
from mmnight.datasets.names import ImageIndex, class_tuple
from mmnight.datasets.records import Records
from mmnight.errors import UserError


def load_frames(domain: Domain, metainfo: Mapping[str, Any]) -> tuple[Records, np.ndarray]:
    """Training leaves out frames that have no stand-in. Scoring cannot. It takes frames that have no labels too."""
    frames = domain.require_frames(labelled=True) if domain.split == 'train' else domain.frames()
    frames = frames.with_classes(classes_of(domain.name, metainfo))
    if domain.stand_ins is None or len(frames) == 0:
        return frames, frames.paths
    files = find_stand_ins(frames.paths.tolist(), domain.stand_ins)
    if (lacking := int((files == '').sum())) and domain.split != 'train':
        first = frames.names[files == ''][0]
        raise UserError(f'{domain.stand_ins} lacks {lacking} of the {len(files)} scored frames, such as {first}.')
    frames = with_paths(frames, frames.paths.tolist(), missing_stand_in=lacking)
    return frames.keep_images(files != ''), files[files != '']


def classes_of(domain: str, metainfo: Mapping[str, Any]) -> tuple[str, ...]:
    """A domain with a head of its own is listed under `domain_classes`. The others share `classes`."""
    return class_tuple(metainfo.get('domain_classes', {}).get(domain, metainfo['classes']))


def find_stand_ins(paths: Sequence[str], folder: str | Path) -> np.ndarray:
    """For each image, the file of the same name under `folder`, whatever its suffix; empty if there is none."""
    folder = Path(folder).expanduser()
    files = [file for file in walk(folder) if is_image(file)]
    common = os.path.commonpath([Path(path).parent for path in paths])
    names = [path.removeprefix(common).lstrip('/') for path in paths]
    index = ImageIndex(files)
    places = [index.find(name) for name in names]
    found = [place for place in places if place is not None]
    if not found:
        raise UserError(f'{folder} holds no image named like {names[0]} or the other frames.')
    if len(set(found)) < len(found):
        raise UserError(f'The names of these frames repeat, so {folder} must keep their folders, as in {names[0]}.')
    return np.array(['' if place is None else f'{folder}/{files[place]}' for place in places], str)
