"""Tying a run's detections to the pictures that they were found in, since a file can change under its name."""

from pathlib import Path
from typing import Annotated

import numpy as np
from msgspec import Meta

from mmnight.datasets.copies import find_copies, same_pictures
from mmnight.datasets.fingerprints import SIZE, Fingerprints, fingerprints_of
from mmnight.datasets.readers.base import read_json
from mmnight.datasets.records import Records
from mmnight.errors import UserError
from mmnight.storage import write_json

_Hex = Annotated[str, Meta(pattern=f'^[0-9a-f]{{{2 * SIZE}}}$')]


def save_pictures(folder: Path, domain: str, frames: Records) -> None:
    prints = (row.tobytes().hex() for row in fingerprints_of(frames.paths.tolist()))
    write_json(_file(folder, domain), dict(zip(frames.names.tolist(), prints, strict=True)))


def require_same_pictures(folder: Path, domain: str, frames: Records) -> None:
    """Frames that have no file, or that the run did not see, are passed over."""
    seen, then = _stored(folder, domain)
    frames = frames.keep_images(frames.paths != '')
    names, here, there = np.intersect1d(frames.names, seen, return_indices=True)
    changed = names[~same_pictures(fingerprints_of(frames.paths[here].tolist()), then[there])]
    if len(changed):
        raise UserError(
            f'{len(changed)} frames of {domain}, such as {changed[0]}, no longer show what {folder} saw under those '
            'names. Restore them, or score its weights on the new ones with `mmnight test`.'
        )


def find_pictures(folder: Path, domain: str, images: Records, frames: Records) -> list[int | None]:
    """For each image, the place among `frames` of one that showed the same when the run saw it."""
    seen, then = _stored(folder, domain)
    place_of = {name: place for place, name in enumerate(frames.names.tolist())}
    return [
        None if at < 0 else place_of.get(seen[at]) for at in find_copies(fingerprints_of(images.paths.tolist()), then)
    ]


def _stored(folder: Path, domain: str) -> tuple[np.ndarray, Fingerprints]:
    """Names and fingerprints. A run of 0.5.0 kept none."""
    file = _file(folder, domain)
    stored = read_json(file, dict[str, _Hex], 'fingerprints') if file.is_file() else {}
    return np.array(list(stored), str), np.frombuffer(bytes.fromhex(''.join(stored.values())), np.uint8).reshape(
        -1, SIZE
    )


def _file(folder: Path, domain: str) -> Path:
    return folder / 'fingerprints' / f'{domain}.json'
