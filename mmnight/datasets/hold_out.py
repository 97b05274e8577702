"""Which unlabelled frames are kept from training: whole drives, so that no neighbour of theirs is trained on."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mmnight.datasets.builder import with_paths
from mmnight.datasets.copies import find_copies
from mmnight.datasets.drives import Recording, drives_of, natural_key, without_camera
from mmnight.datasets.fingerprints import fingerprints_of
from mmnight.datasets.footage import Footage
from mmnight.datasets.names import find_renamed
from mmnight.datasets.records import Records
from mmnight.datasets.rides import ride_of, video_of
from mmnight.errors import UserError
from mmnight.storage import digest

_LARGEST_SHARE = 0.5  # of the frames; a drive that would pass it is not held out
_MOST_CAMERAS = 8  # more files at one moment mean that the times are those of an export
_SCRAP = 2  # frames; a drive of no more is not enough to hold out
# If a video and a held-out one share so much of the shorter, one is a copy or an excerpt, and its drive goes too.
_SHARE_OF_A_COPY = 0.3
_EXCERPT = 4  # the fewest frames that a held-out video counts as, so that one frame in common is not enough
_MANGLED_VIDEO_FRAME = re.compile(r'[\W_](mp4|mov|avi|mkv|ts)-\d{6}(?!\d)', re.IGNORECASE)
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Drive:
    key: str  # does not change when other drives are added, or when its files are moved
    frames: NDArray[np.int64]  # (N,) places among the folder's frames
    times: NDArray[np.float64]  # (N,) from its start; equal for frames that two cameras took together
    videos: tuple[str, ...] = ()


def find_drives(frames: Records, footage: Footage | None) -> list[Drive]:
    """Without videos, a drive is a ride that the images' names show, or else a folder."""
    names = frames.names.tolist()
    if footage is not None:
        return _filmed_drives(names, footage)
    groups = defaultdict(list)
    for place, name in enumerate(names):
        groups[ride_of(name) or without_camera(name.rpartition('/')[0])].append(place)
    order = np.unique([natural_key(name.rpartition('/')[2]) for name in names], return_inverse=True)[1].astype(float)
    return [Drive(digest(key), np.array(own), order[own]) for key, own in groups.items()]


def split_by_drive(
    frames: Records, footage: Footage | None, share: float, trained: Collection[str], kept: Collection[str]
) -> tuple[Records, Records]:
    """The frames to train on, and those held out. Of a lone drive, the end is held out.

    Args:
        trained: The keys of drives that the starting weights have met, which are never held out.
        kept: Those of drives that were held out from them, and stay so.
    """
    held_out = np.zeros(len(frames), bool)
    if share == 0 or len(frames) < 2:
        return frames, frames.keep_images(held_out)
    filmed = np.isin(frames.names, list(footage.origins)) if footage else ~held_out  # stills may be thumbnails
    drives = find_drives(frames, footage)
    candidates = [drive for drive in drives if filmed[drive.frames].any()]
    if len(candidates) == 1:
        (drive,) = candidates
        log.info('The unlabelled frames are all of one drive or folder, so its end is held out.')
        times = np.sort(drive.times[filmed[drive.frames]])
        cut = times[-max(1, round(share * len(times)))]
        held_out[drive.frames] = (drive.times >= cut) & (cut > times[0])
        apart = held_out | _shown_in(frames, filmed, footage, drive.videos)
    else:
        chosen = _drawn([drive for drive in candidates if drive.key not in trained], kept, share, len(frames))
        apart, held_out = _with_copies(chosen, drives, frames, footage)
    held_out &= filmed
    return counted(frames.keep_images(~apart), also_in_val=int((apart & ~held_out).sum())), frames.keep_images(held_out)


def find_labelled(labelled: Records, frames: Records, footage: Footage | None) -> list[list[str]]:
    """For each labelled image, the frames that it is, or that were sampled just before it.

    It is found by what it shows, at any moment of a video, or else by its name.
    """
    names, prints = frames.names.tolist(), fingerprints_of(labelled.paths.tolist())
    shown, named = (
        find_copies(prints, fingerprints_of(frames.paths.tolist())),
        find_renamed(labelled.names.tolist(), names),
    )
    places = [place if place >= 0 else by_name for place, by_name in zip(shown.tolist(), named, strict=True)]
    found = [[] if place is None else [names[place]] for place in places]
    if footage and (lost := [image for image, place in enumerate(places) if place is None]):
        for image, own in zip(lost, footage.locate(prints[lost]), strict=True):
            found[image] = own
    return found


def without_drives_of(labelled: Records, frames: Records, footage: Footage | None, target: str | None) -> Records:
    """The frames that may be trained on while `labelled` is scored. If every drive has some, what precedes them.

    Args:
        target: The domain's name, if the videos that labelled frames are named after must be among its own.
    """
    found = find_labelled(labelled, frames, footage)
    lost = [name for name, own in zip(labelled.names.tolist(), found, strict=True) if not own]
    if footage and target is not None:
        _require_videos(lost, footage, target)

    met = np.isin(frames.names, [name for own in found for name in own])
    met |= np.isin([ride_of(name) for name in frames.names.tolist()], list(filter(None, map(ride_of, lost))))
    drives = find_drives(frames, footage)
    chosen = [drive for drive in drives if met[drive.frames].any()]
    apart = _with_copies(chosen, drives, frames, footage)[0]
    if apart.all():
        for drive in chosen:
            apart[drive.frames] = drive.times >= drive.times[met[drive.frames]].min()
    missing = len(lost) if footage else 0
    return counted(frames.keep_images(~apart), also_in_val=int(apart.sum()), val_frame_in_no_video=missing)


def counted(records: Records, **problems: int) -> Records:
    return with_paths(records, records.paths.tolist(), **problems)


def _filmed_drives(names: Sequence[str], footage: Footage) -> list[Drive]:
    """A still joins the drive that its name or its timestamp belongs to."""
    place_of, filmed = {name: place for place, name in enumerate(names)}, footage.origins
    recordings = [Recording(name, video.seconds, video.recorded) for name, video in footage.videos.items()]
    recordings += [Recording(video_of(name) or name) for name in names if name not in filmed]
    stills = [place_of[name] for name in names if name not in filmed]
    places = [[place_of[name] for name in footage.frame_names(video)] for video in footage.videos]
    places += [[still] for still in stills]
    times = [footage.clips[video].times for video in footage.videos] + [[0.0]] * len(stills)

    drives = []
    for members in drives_of(recordings):
        videos = tuple(recordings[member].name for member in members if member < len(footage.videos))
        starts = _starts([recordings[member] for member in members])
        drives.append(
            Drive(
                _key(videos, footage),
                np.array([place for member in members for place in places[member]], np.int64),
                np.array([at + time for member, at in zip(members, starts, strict=True) for time in times[member]]),
                videos,
            )
        )
    return drives


def _starts(recordings: Sequence[Recording]) -> list[float]:
    """Seconds from the drive's start. With no clock to trust, each segment follows the one before."""
    clock = [each.start for each in recordings if each.start is not None]
    span = max(clock, default=0) - min(clock, default=0) + max(each.seconds for each in recordings)
    if len(clock) == len(recordings) and sum(each.seconds for each in recordings) <= _MOST_CAMERAS * span:
        return [start - clock[0] for start in clock]
    starts, end = dict[str, float](), 0.0
    for each in recordings:
        end = max(end, starts.setdefault(each.segment, end) + each.seconds)
    return [starts[each.segment] for each in recordings]


def _key(videos: Sequence[str], footage: Footage) -> str:
    """From the drive's first moment: its time, or else the content of its largest file. Later files change neither."""
    if not videos:
        return ''
    first, *_ = recordings = [Recording(name, recorded=footage.videos[name].recorded) for name in videos]
    if first.start is not None:
        return digest(first.start)
    opening = (each.name for each in recordings if each.segment == first.segment)
    return footage.keys[max(opening, key=lambda name: footage.videos[name].size)]


def _drawn(drives: Sequence[Drive], kept: Collection[str], share: float, frames: int) -> list[Drive]:
    """Each drive's key is a lot from 0 to 1, and those under `share` win; if none does, the lowest.

    No lot depends on another, so a drive that lost still loses when more are added.
    """
    chosen: list[Drive] = []
    room, enough = _LARGEST_SHARE * frames, False
    for drive in sorted(drives, key=lambda drive: (drive.key not in kept, drive.key)):
        if enough and drive.key not in kept and int(drive.key, 16) / 16 ** len(drive.key) >= share:
            break
        if len(drive.frames) <= room:
            chosen.append(drive)
            room -= len(drive.frames)
            enough |= len(drive.frames) > _SCRAP
    return chosen


def _with_copies(
    chosen: Sequence[Drive], drives: Sequence[Drive], frames: Records, footage: Footage | None
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which frames must not be trained on, and which of those are of the chosen drives themselves.

    A small copy or a still may be of any moment, so they are looked for in every frame of the chosen videos.
    """
    own = np.zeros(len(frames), bool)
    for drive in chosen:
        own[drive.frames] = True
    if footage is None or own.all():
        return own.copy(), own
    videos = [video for drive in chosen for video in drive.videos]
    shown = _shown_in(frames, own, footage, videos)
    copied = Counter(footage.origins[name].video for name in frames.names[shown].tolist() if name in footage.origins)
    apart = own | shown
    shortest = min((len(footage.clips[video].frames) for video in videos), default=0)
    for drive in drives:
        lengths = {video: len(footage.clips[video].frames) for video in drive.videos}
        if any(
            copied[video] > _SHARE_OF_A_COPY * min(length, max(shortest, _EXCERPT)) for video, length in lengths.items()
        ):
            apart[drive.frames] = True
    return apart, own


def _shown_in(
    frames: Records, skipped: NDArray[np.bool_], footage: Footage | None, videos: Sequence[str]
) -> NDArray[np.bool_]:
    """Which frames, apart from the `skipped`, are copies of some frame of these videos."""
    found = np.zeros(len(frames), bool)
    if footage and videos and not skipped.all():
        found[~skipped] = list(map(bool, footage.locate(fingerprints_of(frames.paths[~skipped].tolist()), videos)))
    return found


def _require_videos(lost: Sequence[str], footage: Footage, target: str) -> None:
    """Frames named after a video that is not here: the rest of their drive may be, and could not be told."""
    here = {video_of(name) for name in footage.origins}
    if absent := [n for n in lost if (video_of(n) or _MANGLED_VIDEO_FRAME.search(n)) and video_of(n) not in here]:
        raise UserError(
            f'{len(absent)} validation frames, such as {absent[0]}, are from videos that cannot be found in '
            f'{footage.root}, so their drives cannot be held out. Put those videos back. If nothing there is from '
            f'their drives, add --cfg-options targets.{target}.sampling.hold_out=0'
        )
