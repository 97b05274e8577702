"""Tying a run's detections to the pictures that they were found in, since a file can change under its name."""

from pathlib import Path

import numpy as np

from mmnight.datasets.copies import same_pictures
from mmnight.datasets.fingerprints import fingerprints_of
from mmnight.datasets.records import Records
from mmnight.errors import UserError
from mmnight.storage import atomic_file


def save_pictures(folder: Path, domain: str, frames: Records) -> None:
    with atomic_file(_file(folder, domain)) as file:
        np.savez(file, names=frames.names, fingerprints=fingerprints_of(frames.paths.tolist()))


def require_same_pictures(folder: Path, domain: str, frames: Records) -> None:
    """Frames that have no file, or that the run did not see, are passed over. Runs of 0.5.0 kept no fingerprints."""
    if not _file(folder, domain).is_file():
        return
    with np.load(_file(folder, domain)) as stored:
        seen, then = stored['names'], stored['fingerprints']
    frames = frames.keep_images(frames.paths != '')
    names, here, there = np.intersect1d(frames.names, seen, return_indices=True)
    changed = names[~same_pictures(fingerprints_of(frames.paths[here].tolist()), then[there])]
    if len(changed):
        raise UserError(
            f'{len(changed)} frames of {domain}, such as {changed[0]}, no longer show what {folder} saw under those '
            'names. Restore them, or score its weights on the new ones with `mmnight test`.'
        )


def _file(folder: Path, domain: str) -> Path:
    return folder / 'predictions' / f'{domain}.pictures.npz'
