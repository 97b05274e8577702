"""From a config's description of a domain to its records."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from mmnight.datasets.files import frame_key, is_image, walk
from mmnight.datasets.readers import bdd, open_dataset
from mmnight.datasets.records import Records
from mmnight.errors import UserError, suggestion


class BddFilter(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What a config asks of BDD100K. Other data sets are taken whole."""

    timeofday: str | None = None  # a named split: day, night or night_dusk
    classes: tuple[str, ...] | None = None
    release: str | int | None = None


class Domain(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One split of one domain. `stand_ins` is a folder of translated or enhanced copies of its images."""

    path: str
    name: str = ''
    split: str = 'train'
    bdd: BddFilter = BddFilter()
    stand_ins: str | None = None

    @classmethod
    def parse(cls, spec: Mapping[str, Any]) -> 'Domain':
        try:
            return msgspec.convert(dict(spec), cls)
        except msgspec.ValidationError as error:
            raise UserError(f'The domain {dict(spec)} is not valid: {error}.') from None

    def records(self) -> Records:
        """The domain's records, with or without an image file. There are none if the split is absent."""
        dataset = open_dataset(self.path, self.bdd.release)
        if self.split not in dataset.splits:
            return Records.unlabelled([], [])
        records = dataset.splits[self.split]()
        if dataset.format != bdd.FORMAT:
            return records
        if self.bdd.timeofday is not None:
            records = records.keep_images(np.isin(records.timeofday, _times(self.bdd.timeofday)))
        return records

    def frames(self) -> Records:
        """The records that have an image file, which may be none."""
        records = self.records()
        return records.keep_images(records.paths != '')

    def require_frames(self, labelled: bool) -> Records:
        """The same, but none is an error that says what was found instead."""
        frames = self.frames()
        if len(frames) == 0 or (labelled and frames.release is None):
            raise UserError(self.why_empty())
        return frames

    def classes(self) -> tuple[str, ...]:
        """The classes to detect: those of the data, unless the config lists its own."""
        records = self.records()
        if records.release is None:
            raise UserError(self.why_empty())
        found = records.classes
        for name in self.bdd.classes or ():
            if name not in found:
                raise UserError(f"{self.path} has no class '{name}'.{suggestion(name, found)}")
        return self.bdd.classes or found

    def why_empty(self) -> str:
        whole = msgspec.structs.replace(self, bdd=BddFilter(release=self.bdd.release)).records()
        where = f"{self.path} has no {self.name or 'usable'} images in its '{self.split}' split"
        if whole.release is None:
            return f'{self.path} has no labels for a {self.split} split. Run `mmnight inspect` on it.'
        if wanted := len(self.records()):
            return f'{where}: {wanted} have labels, but none of their image files is under that folder.'
        times = ', '.join(f'{time} ({count})' for time, count in Counter(whole.timeofday.tolist()).items())
        return f"{where}: none is in the named split '{self.bdd.timeofday}'. Times of day found: {times or 'none'}."


def style_domain(styles: str | Path | Mapping[str, Any]) -> Domain:
    """A folder means all of its images, and BDD100K its night training frames. A dict is a `Domain`."""
    if isinstance(styles, Mapping):
        return Domain.parse(styles)
    return Domain(str(styles), name='night', bdd=BddFilter(timeofday='night'))


def find_stand_ins(paths: Sequence[str], folder: str | Path) -> np.ndarray:
    """For each image, the file of the same name under `folder`, whatever its suffix; empty if there is none."""
    folder = Path(folder).expanduser()
    found: dict[str, str] = {}
    for file in filter(is_image, walk(folder)):
        if (first := found.setdefault(frame_key(file), file)) != file:
            raise UserError(f'{folder} holds two copies of one frame, {first} and {file}. Keep one.')
    matches = [f'{folder}/{found[key]}' if key in found else '' for key in map(frame_key, paths)]
    if not any(matches):
        raise UserError(f'{folder} holds no image named like {Path(paths[0]).name} or the other frames.')
    return np.array(matches, str)


def load_frames(domain: Domain, classes: Sequence[str]) -> tuple[Records, np.ndarray]:
    """A labelled domain as a detector with these classes meets it, and the file to decode for each frame.

    Training leaves out frames that have no stand-in. Scoring cannot, and a domain with no labels is empty.
    """
    frames = domain.require_frames(labelled=True) if domain.split == 'train' else domain.frames()
    frames = frames.keep_images(np.full(len(frames), frames.release is not None)).with_classes(classes)
    if domain.stand_ins is None or len(frames) == 0:
        return frames, frames.paths
    files = find_stand_ins(frames.paths.tolist(), domain.stand_ins)
    if lacking := int((files == '').sum()):
        if domain.split != 'train':
            first = frames.names[files == ''][0]
            raise UserError(f'{domain.stand_ins} lacks {lacking} of the {len(files)} scored frames, such as {first}.')
        frames = replace(frames, problems={**frames.problems, 'missing_stand_in': lacking})
    return frames.keep_images(files != ''), files[files != '']


def _times(name: str) -> tuple[str, ...]:
    if name not in bdd.TIMES_OF_DAY:
        raise UserError(f"BDD100K has no split named '{name}'. Choose from: {', '.join(bdd.TIMES_OF_DAY)}.")
    return bdd.TIMES_OF_DAY[name]
