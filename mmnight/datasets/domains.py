"""From a config's description of a domain to its records."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from mmnight.datasets.builder import unlabelled, with_paths
from mmnight.datasets.class_maps import ClassMap, members, require_known
from mmnight.datasets.footage import Footage
from mmnight.datasets.hold_out import counted, find_drives, without_drives_of
from mmnight.datasets.readers import bdd, open_dataset, split_format, voc
from mmnight.datasets.readers.base import DataSet
from mmnight.datasets.readers.unlabelled import IMAGES, VIDEOS, Sampling
from mmnight.datasets.records import Records
from mmnight.datasets.rides import IDD_CAMERAS
from mmnight.errors import UserError, key_suggestion

type Styles = str | Path | Mapping[str, Any] | Sequence[Styles]

_CAMERA_SETS = {'all': IDD_CAMERAS, 'non_hq': IDD_CAMERAS[:-1]}


class BddFilter(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What a config asks of BDD100K, and of no other data set."""

    timeofday: str | None = None  # a named split: day, night or night_dusk
    classes: ClassMap | None = None
    release: str | int | None = None


class IddFilter(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What a config asks of IDD, and of no other data set."""

    cameras: str | tuple[str, ...] = 'all'  # 'all', 'non_hq', or camera names
    val_cameras: str | tuple[str, ...] | None = None  # if they differ
    classes: ClassMap | None = None


class Domain(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One split of one domain."""

    path: str
    name: str = ''
    split: str = 'train'
    classes: ClassMap | None = None  # for any format, in place of the filters' own
    bdd: BddFilter = BddFilter()
    idd: IddFilter = IddFilter()
    within_source: bool = False  # the source's data set, in which only a time of day can tell this domain apart
    stand_ins: str | None = None  # a folder of translated or enhanced copies of its images
    sampling: Sampling = Sampling()
    val: str | None = None  # another data set, whose validation split takes the place of this one's
    left_out: tuple[str, ...] = ()  # frames that would be both trained on and scored; a run fills this in

    @classmethod
    def parse(cls, spec: Mapping[str, Any]) -> 'Domain':
        try:
            return msgspec.convert(dict(spec), cls)
        except msgspec.ValidationError as error:
            hint = key_suggestion(
                error, (key for kind in (cls, BddFilter, IddFilter, Sampling) for key in kind.__struct_fields__)
            )
            raise UserError(f"The domain '{spec.get('name', '')}' is not valid: {error}.{hint}") from None

    def exists(self) -> bool:
        return split_format(self.location)[1].exists()

    def whole(self) -> 'Domain':
        """All the frames of a domain that has no labels, with none held out."""
        return replace(self, split='train', val=None, left_out=(), sampling=replace(self.sampling, hold_out=0))

    def as_read(self) -> tuple[Records, ClassMap | None]:
        """The domain's records under the data's own class names, and the class map that applies to them.

        They may lack their image files. There are none if the split is absent.
        """
        dataset = self._open()
        if self.val and self.split == 'train' and dataset.format in (IMAGES, VIDEOS):
            labelled = replace(self, split='val', left_out=()).require_frames(labelled=True)
            target = None if self.sampling.hold_out == 0 else self.name
            return without_drives_of(labelled, self.whole().frames(), dataset.footage, target), None
        is_all_val = self.val and self.split == 'val' and dataset.label_files and list(dataset.splits) == ['train']
        if (split := 'train' if is_all_val else self.split) not in dataset.splits or self._is_indistinct(dataset):
            return unlabelled(self.path, []), None
        records = dataset.splits[split]()
        if dataset.format == bdd.FORMAT:
            return records.keep_images(self._at_time_of_day(records)), self.classes or self.bdd.classes
        if dataset.format == voc.IDD_FORMAT:
            return records.keep_images(self._from_cameras(records)), self.classes or self.idd.classes
        return records, self.classes

    def records(self) -> Records:
        """The same, with the class map applied."""
        records, class_map = self.as_read()
        return records if class_map is None else records.merge_classes(members(class_map))

    def frames(self) -> Records:
        """The records that have an image file and are not left out, which may be none."""
        records = self.records()
        if self.left_out:
            out = np.isin(records.names, self.left_out)
            problem = 'also_in_val' if self.split == 'train' else 'trained_on'
            records = counted(records.keep_images(~out), **{problem: int(out.sum())})
        return records.keep_images(records.paths != '')

    def require_frames(self, labelled: bool) -> Records:
        """The same, but none is an error that says what was found instead."""
        frames = self.frames()
        if len(frames) == 0 or (labelled and frames.release is None):
            raise UserError(self.why_empty())
        return frames

    def class_names(self) -> tuple[str, ...]:
        """The classes to detect: those of the data, or of its class map."""
        records, class_map = self.as_read()
        if records.release is None:
            raise UserError(self.why_empty())
        if class_map is None:
            return records.classes
        try:
            require_known(class_map, records.classes, self.path)
        except UserError:  # VOC does not list its classes, and a rare one may be in one split only
            other = replace(self, split='train' if self.split == 'val' else 'val').as_read()[0]
            require_known(class_map, list(dict.fromkeys(records.classes + other.classes)), self.path)
        return tuple(members(class_map))

    def footage(self) -> Footage | None:
        """The videos at its path, if it is a folder of them and is still there."""
        whole = self.whole()
        return whole._open().footage if whole.exists() else None

    def unused_files(self) -> dict[str, int]:
        """How many files under its path are left out harmlessly, by reason."""
        return self._open().unused

    def origin_of(self, name: str, path: str) -> str:
        """How a message names a frame: by its file or, if it was sampled, by its video and its time there."""
        footage = self._open().footage
        return footage.describe(name) if footage and name in footage.origins else path

    def drives_of(self, names: Collection[str]) -> list[str]:
        """The keys of the drives of these frames, if this is a domain whose drives are held out."""
        dataset = self._open()
        if self.val or dataset.format not in (IMAGES, VIDEOS):
            return []
        frames = self.whole().frames()
        named = np.isin(frames.names, list(names))
        return [drive.key for drive in find_drives(frames, dataset.footage) if named[drive.frames].any()]

    def why_empty(self) -> str:
        dataset = self._open()
        if self._is_indistinct(dataset):
            return f'{self.path} does not say which of its frames are {self.name}. Give them with --target PATH.'
        if self.split == 'train' and self.frames().problems.get('also_in_val'):
            return (
                f'Every training frame of {self.path} shows the same picture as a scored one, or is of its drive, '
                'so nothing is left to train on. Give other frames to train on.'
            )
        whole = dataset.splits[self.split]() if self.split in dataset.splits else None
        if self.split == 'val' and self.val:
            return (
                f'{self.val} has no labels for a val split, or not their images. '
                'Give the folder that holds the frames and their corrected COCO file, named val.json.'
            )
        if self.split == 'val' and self.sampling.trained:
            return f'Nothing of {self.path} is held out, since these weights were trained on its drives. Add new ones.'
        if dataset.footage and not dataset.footage.frames():
            return f'No frame could be read from the videos in {self.location}.'
        if whole is None or whole.release is None:
            return f"{self.location} has no labels for a {self.split} split (it was read as '{dataset.format}')."
        where = f"{self.location} has no {self.name or 'usable'} images in its '{self.split}' split"
        if wanted := len(self.records()):
            return f'{where}: {wanted} have labels, but none of their image files is under that folder.'
        if dataset.format == voc.IDD_FORMAT:
            asked, values = f'cameras={self._cameras()}', _cameras_of(whole)
        else:
            asked, values = f"timeofday='{self.bdd.timeofday}'", whole.timeofday
        found = ', '.join(f'{value} ({count})' for value, count in Counter(values.tolist()).items())
        return f'{where}: none passes the filter {asked}. Found: {found}.' if found else f'{where}: it is empty.'

    def _open(self) -> DataSet:
        sampling = self.whole().sampling if self.val else self.sampling  # `val` says what is held out
        return open_dataset(self.location, None if self.bdd.release is None else str(self.bdd.release), sampling)

    @property
    def location(self) -> str:
        """The path of this split's data set."""
        return (self.split == 'val' and self.val) or self.path

    def _is_indistinct(self, dataset: DataSet) -> bool:
        return self.within_source and self.location == self.path and dataset.format != bdd.FORMAT

    def _at_time_of_day(self, records: Records) -> np.ndarray:
        if (name := self.bdd.timeofday) is None:
            return np.ones(len(records), bool)
        if name not in bdd.TIMES_OF_DAY:
            raise UserError(f"BDD100K has no split named '{name}'. Choose from: {', '.join(bdd.TIMES_OF_DAY)}.")
        return np.isin(records.timeofday, bdd.TIMES_OF_DAY[name])

    def _cameras(self) -> str | tuple[str, ...]:
        return (self.split == 'val' and self.idd.val_cameras) or self.idd.cameras

    def _from_cameras(self, records: Records) -> np.ndarray:
        asked = self._cameras()
        cameras = _CAMERA_SETS.get(asked, (asked,)) if isinstance(asked, str) else asked
        if unknown := set(cameras) - set(IDD_CAMERAS):
            choices = ', '.join([*_CAMERA_SETS, *IDD_CAMERAS])
            raise UserError(f"IDD has no camera '{min(unknown)}'. Choose from: {choices}.")
        return np.isin(np.char.lower(_cameras_of(records)), [camera.lower() for camera in cameras])


def _cameras_of(records: Records) -> np.ndarray:
    return np.array([name.partition('/')[0] for name in records.names.tolist()], str)


@dataclass(frozen=True)
class Pool:
    """Several targets, as one source of unlabelled frames."""

    domains: Sequence[Domain]

    def require_frames(self, labelled: bool = False) -> Records:
        paths = [path for domain in self.domains for path in domain.require_frames(labelled).paths.tolist()]
        return with_paths(unlabelled('', paths), paths)


def style_domains(styles: Styles) -> list[Domain]:
    """A folder means all of its images, a data set its training images, and BDD100K those taken at night.

    A dict is a `Domain`, and a list holds several of either.
    """
    if isinstance(styles, Mapping):
        return [Domain.parse(styles)]
    if isinstance(styles, str | Path):
        return [Domain(str(styles), name='night', bdd=BddFilter(timeofday='night'))]
    return [domain for each in styles for domain in style_domains(each)]


def style_domain(styles: Styles) -> Domain | Pool:
    """The same, as one object with `require_frames`."""
    domains = style_domains(styles)
    return domains[0] if len(domains) == 1 else Pool(domains)
