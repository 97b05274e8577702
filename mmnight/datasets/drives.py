"""Which of a camera's files were filmed on one drive, as far as their names and timestamps show."""

import re
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from itertools import pairwise

_LONGEST_PAUSE = 600  # seconds between two files of one drive
_LOOP_SECONDS = (60, 120, 180, 300, 600)  # the lengths at which dashcams start a new file
_LOOP_SLACK = 2

# Such as 2023_0612_213045, 230612-213045 and 2023-06-12 at 21.30.45.
_DATE_AND_TIME = re.compile(r'(?<!\d)(?:20)?(\d\d)\D?(\d\d)\D?(\d\d)\D{0,4}(\d\d)\D?(\d\d)\D?(\d\d)')
_YEAR_LAST = re.compile(r'(?<!\d)(\d\d)\D(\d\d)\D20(\d\d)\D{1,4}(\d\d)\D?(\d\d)\D?(\d\d)')  # 12-06-2023_21-30-45
_UNIX_TIME = re.compile(r'(?<![\da-f])(1[4-9]\d{8})(?:\d{3}|\d{6}|\d{9})?(?![\da-f])')  # in seconds, or in finer units
_CAMERA_WORDS = (
    r'front|rear|back|left|right|cabin|inside|interior|wide|tele|narrow'
    r'|[fr]|ro|[defq]camera|cam(era)? ?[\da-d]|ch ?\d\d?'
    r'|small|low(res)?|high(res)?|prox(y|ies)|preview|thumb(nail)?s?|lrv|sub|main|copy|\d{3,4}p'
)
# What tells the cameras of one car apart, or a file from its small copy: those words, or a last letter as in 0042F.
_CAMERA = re.compile(
    rf'(?<![a-z\d])({_CAMERA_WORDS})(?![a-z\d])|(?<=mov)[ab](?=\d)|(?<=\d)([abfirs]|[fr][hl])$| ([firs]|[fr][hl])$'
)
_GOPRO = re.compile(r'(?<![a-z\d])(?:gopr|g[hlpx](\d\d))(\d{4})$')  # the chapter, then the recording
_PART = re.compile(r' ?(?:part|pt|seg(?:ment)?|chunk|chapter) ?\d+$|(?<=\d) \d+$')
_COUNTER = re.compile(r'(.*?)(\d{1,9})')


@dataclass(frozen=True)
class Recording:
    """A video, or a still, which lasts for no time."""

    name: str  # its path in the folder
    seconds: float = 0
    recorded: float | None = None  # when it began, by the file's metadata

    @cached_property
    def start(self) -> float | None:
        """In seconds. The name is trusted first, since an editor writes the time of its export into the metadata."""
        return next(
            (time for text in (self.name.rpartition('/')[2], self.name) for time in _times_in(text)), self.recorded
        )

    @cached_property
    def segment(self) -> str:
        """Its path without the camera: 'Front/FILE0042F.MOV' and 'Rear/FILE0042R.LRV' both give 'file0042'."""
        return without_camera(self.name.rpartition('.')[0])


def without_camera(path: str) -> str:
    """The words of a path, in lower case, but for those that name a camera or a small copy."""
    words = ' '.join(re.findall(r'[^\W_]+', path.lower()))
    words = _GOPRO.sub(lambda match: f'gopro {match[2]} part {match[1] or 0}', words)
    return ' '.join(_CAMERA.sub('', words).split())


def drives_of(recordings: Sequence[Recording]) -> list[list[int]]:
    """The places of each drive's recordings, earliest first. In doubt they are joined, since that cannot leak."""
    drive_of = [[place] for place in range(len(recordings))]
    for pair in (*_close_in_time(recordings), *_named_alike(recordings)):
        smaller, larger = sorted((drive_of[place] for place in pair), key=len)
        if smaller is not larger:
            larger += smaller
            for place in smaller:
                drive_of[place] = larger

    def order(place: int) -> tuple[float, str]:
        return recordings[place].start or 0, natural_key(recordings[place].segment)

    return [sorted(sorted(drive), key=order) for place, drive in enumerate(drive_of) if drive[0] == place]


def natural_key(name: str) -> str:
    """Sorts 9.png before 10.png."""
    return re.sub(r'\d+', lambda digits: digits[0].zfill(20), name)


def _times_in(text: str) -> Iterator[float]:
    """Each way to read a time in it, likeliest first. A wrong order of day and month matters only at midnight."""
    yield from map(float, _UNIX_TIME.findall(text))
    dates = [(year, *order, *time) for a, b, year, *time in _YEAR_LAST.findall(text) for order in ((b, a), (a, b))]
    for date in (*dates, *_DATE_AND_TIME.findall(text)):
        year, month, day, hour, minute, second = map(int, date)
        with suppress(ValueError):
            yield datetime(2000 + year, month, day, hour, minute, second, tzinfo=UTC).timestamp()


def _close_in_time(recordings: Sequence[Recording]) -> Iterator[tuple[int, int]]:
    timed = sorted((each.start, place) for place, each in enumerate(recordings) if each.start is not None)
    end = -float('inf')
    for (earlier_start, earlier), (start, place) in pairwise(timed):
        end = max(end, earlier_start + recordings[earlier].seconds)
        if start - end <= _LONGEST_PAUSE:
            yield earlier, place


def _named_alike(recordings: Sequence[Recording]) -> Iterator[tuple[int, int]]:
    """Cameras and small copies of one segment; parts of one recording; and a full loop with the next number."""
    first_with: dict[Hashable, int] = {}
    for place, each in enumerate(recordings):
        keys: list[Hashable] = [each.segment]
        if each.start is None:  # otherwise the clock knows better
            keys += [_PART.sub('', each.segment)] if each.seconds else []
            if counter := _COUNTER.fullmatch(each.segment):
                is_full_loop = any(abs(each.seconds - loop) <= _LOOP_SLACK for loop in _LOOP_SECONDS)
                keys += [(counter[1], int(counter[2]) + step) for step in range(1 + is_full_loop)]
        yield from ((first_with.setdefault(key, place), place) for key in keys)
