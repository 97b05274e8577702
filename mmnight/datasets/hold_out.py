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
from mmnight.datasets.drives import Recording, drives_of, natural_key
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
_SHARE_OF_A_COPY = 0.3  # of a video's frames; if so many are in a held-out video, its whole drive goes too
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
    for place in sorted(range(len(names)), key=lambda place: natural_key(names[place])):
        groups[ride_of(names[place]) or names[place].rpartition('/')[0]].append(place)
    return [Drive(digest(key), np.array(own), np.arange(len(own), dtype=float)) for key, own in groups.items()]


def split_by_drive(
    frames: Records, footage: Footage | None, share: float, trained: Collection[str]
) -> tuple[Records, Records]:
    """The frames to train on, and those held out. Of a lone drive, the end is held out.

    Args:
        trained: The keys of drives that the starting weights have met, which are never held out.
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
        chosen = _drawn([drive for drive in candidates if drive.key not in trained], share, len(frames))
        apart, held_out = _with_copies(chosen, drives, frames, footage)
    held_out &= filmed
    return counted(frames.keep_images(~apart), also_in_val=int((apart & ~held_out).sum())), frames.keep_images(held_out)


def without_drives_of(labelled: Records, frames: Records, footage: Footage | None, videos_are_apart: bool) -> Records:
    """The frames that may be trained on while `labelled` is scored. If every drive has some, what precedes them.

    Labelled frames are found by name, and by what they show, at any moment of a video.

    Args:
        videos_are_apart: The user vouches for labelled frames whose videos are not here.
    """
    names, prints = labelled.names.tolist(), fingerprints_of(labelled.paths.tolist())
    by_name = [-1 if place is None else place for place in find_renamed(names, frames.names.tolist())]
    places = find_copies(prints, fingerprints_of(frames.paths.tolist()))
    places = np.where(places < 0, by_name, places)
    if footage and (places < 0).any():
        place_of = {name: place for place, name in enumerate(frames.names.tolist())}
        places[places < 0] = [place_of.get(name, -1) for name in footage.locate(prints[places < 0])]
    lost = [name for name, place in zip(names, places, strict=True) if place < 0]
    if footage and not videos_are_apart:
        _require_videos(lost, footage)

    met = np.isin(np.arange(len(frames)), places)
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


def _drawn(drives: Sequence[Drive], share: float, frames: int) -> list[Drive]:
    """Each drive's key is a lot from 0 to 1, and those under `share` win; if none does, the lowest.

    No lot depends on another, so a drive that lost still loses when more are added.
    """
    chosen: list[Drive] = []
    room, enough = _LARGEST_SHARE * frames, False
    for drive in sorted(drives, key=lambda drive: drive.key):
        if enough and int(drive.key, 16) / 16 ** len(drive.key) >= share:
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
    for drive in drives:
        if any(copied[video] > _SHARE_OF_A_COPY * len(footage.clips[video].frames) for video in drive.videos):
            apart[drive.frames] = True
    return apart, own


def _shown_in(
    frames: Records, skipped: NDArray[np.bool_], footage: Footage | None, videos: Sequence[str]
) -> NDArray[np.bool_]:
    """Which frames, apart from the `skipped`, are copies of some frame of these videos."""
    found = np.zeros(len(frames), bool)
    if footage and videos and not skipped.all():
        found[~skipped] = footage.locate(fingerprints_of(frames.paths[~skipped].tolist()), videos) != ''
    return found


def _require_videos(lost: Sequence[str], footage: Footage) -> None:
    """Frames named after a video that is not here: the rest of their drive may be, and could not be told."""
    here = {video_of(name) for name in footage.origins}
    if absent := [n for n in lost if (video_of(n) or _MANGLED_VIDEO_FRAME.search(n)) and video_of(n) not in here]:
        raise UserError(
            f'{len(absent)} validation frames, such as {absent[0]}, are from videos that cannot be found in '
            f'{footage.root}, so their drives cannot be held out. Put those videos back. If nothing there is from '
            'their drives, add --cfg-options targets.NAME.sampling.hold_out=0, with the name of this target.'
        )
