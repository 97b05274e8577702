"""Each frame's time and number, across joins, pauses and holes."""

import itertools
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mmnight.datasets.video.packets import PacketTable

Mask = NDArray[np.bool_]
Seconds = NDArray[np.float64]

_LONGEST_PAUSE = 10.0  # seconds. A longer jump of a running clock is a join, as it is to the ffmpeg program.
_FLAG_LEAD = 3  # FFmpeg flags a packet as corrupt up to so many packets before a break in the stream
_REORDERED = 16  # the most frames by which decoding and display order may differ


class Timeline:
    """A video's packets, in the order of decoding. Each array has an entry for each packet.

    Attributes:
        times: Seconds from the first frame. Joined pieces follow one another, and a hole keeps its length.
        numbers: From 0, in display order. Frames lost in a hole are counted. -1 if the packet shows no frame.
        keyframes: Where decoding can start.
        restarts: Where another recording may begin, so that the decoder must forget the last.
        broken: Known to be damaged, or to come right after a hole.
        suspect: Only decoding can tell whether it is whole: the last packets before a join, and before the end.
        shown: The packets that show a frame, in display order.
        reordered_blindly: The container does not say in which order B-frames are shown, so only the decoder knows.
        holes: Each stretch of lost frames, from and to, in seconds.
    """

    def __init__(self, path: Path) -> None:
        table = PacketTable(path)
        rows = table.rows
        self.cut_short = table.cut_short
        self.keyframes: Mask = rows['key'].copy()
        self.keyframes[:1] |= not self.keyframes.any()

        has_pts = table.format not in ('avi', 'asf') and not np.isnan(rows['pts']).any()
        self.codec, self.untimed = table.codec, bool(np.isnan(rows['dts']).all() and not has_pts)
        self.reordered_blindly = table.has_b_frames and not has_pts
        durations = np.where(rows['duration'] > 0, rows['duration'], table.period)
        clock = _filled(rows['dts'], durations)
        stamps = rows['pts'] if has_pts else clock

        # Joining streams breaks their counters just as damage does, but only a join is sure to go on with a keyframe.
        flagged = rows['corrupt'] & table.running_clock
        after_flag = _spread(flagged, _FLAG_LEAD)
        before_keyframe = _spread(self.keyframes[::-1], _FLAG_LEAD)[::-1]
        self.broken: Mask = rows['blank'] | (rows['corrupt'] & ~(flagged & before_keyframe))
        self.suspect: Mask = flagged | after_flag
        self.suspect[-1:] = table.running_clock

        self.times: Seconds = np.zeros(len(rows))
        self.holes: list[tuple[float, float]] = []
        self.seconds = 0.0
        self.restarts: Mask = after_flag & self.keyframes
        shows = ~rows['trimmed'] & ~_second_fields(table)
        skips = []  # the stretches in which frames are missing, as holes or between whole pieces
        for piece in _pieces(table, stamps, clock):
            self.restarts[piece][:1] = True
            shows[piece] &= _decodable(stamps[piece], self.keyframes[piece])
            if not len(packets := piece.start + np.flatnonzero(shows[piece])):
                continue
            times, period = stamps[packets].copy(), _usual_step(stamps[packets], table.period)
            for place, gap in _gaps(times, period):
                packet, resumes = packets[place], times[place:].min() - times.min() + self.seconds
                lost = rows['after_stray_bytes'][packet] or (after_flag[packet] and not self.keyframes[packet])
                if lost and table.format != 'mov' and gap < max(_LONGEST_PAUSE, table.stated_seconds):
                    self.holes.append((resumes - gap + period, resumes))
                    self.broken[packet] = not self.keyframes[packet]
                    self.suspect[packet - 1] = True
                    skips.append((resumes - gap, resumes, period))
                elif table.running_clock and gap > _LONGEST_PAUSE:
                    times[place:] -= gap - period
                elif after_flag[packet]:
                    skips.append((resumes - gap, resumes, period))
            self.times[packets] = times - times.min() + self.seconds
            self.seconds = float(self.times[packets].max() + period)

        self.shown = np.flatnonzero(shows)[np.argsort(self.times[shows], kind='stable')]
        self.numbers = np.full(len(rows), -1)
        self.numbers[self.shown] = _numbers(self.times[self.shown], skips)


def _filled(stamps: Seconds, durations: Seconds) -> Seconds:
    """Each missing timestamp goes on from the last one that is given. A bare H.264 stream has none."""
    elapsed = np.cumsum(durations) - durations
    given = np.flatnonzero(~np.isnan(stamps))
    if not len(given):
        return elapsed
    last_given = given[(np.searchsorted(given, np.arange(len(stamps)), 'right') - 1).clip(0)]
    return stamps[last_given] + elapsed - elapsed[last_given]


def _spread(mask: Mask, reach: int) -> Mask:
    """Which entries come at most `reach` places after a true one."""
    spread = np.zeros_like(mask)
    for shift in range(1, reach + 1):
        spread[shift:] |= mask[:-shift]
    return spread


def _second_fields(table: PacketTable) -> Mask:
    """Interlaced H.264 may hold a frame in two packets, of half its duration each."""
    fields = table.interlaced & np.isclose(table.rows['duration'], table.period / 2, rtol=0.1)
    return fields & (np.cumsum(fields) % 2 == 0)


def _pieces(table: PacketTable, stamps: Seconds, clock: Seconds) -> list[slice]:
    """The recordings that were joined into the file. Each starts where time goes back."""
    joins = table.rows['key'][1:] & (np.diff(stamps) < 0)
    if table.running_clock:
        joins |= np.diff(clock) < -2 * table.period
    bounds = [0, *(np.flatnonzero(joins) + 1).tolist(), len(stamps)]
    return list(itertools.starmap(slice, itertools.pairwise(bounds)))


def _decodable(stamps: Seconds, keyframes: Mask) -> Mask:
    """A stream that was cut out of a longer one may open with frames that refer to what is gone."""
    if not keyframes.any():
        return keyframes
    return np.logical_or.accumulate(keyframes) & (stamps >= stamps[keyframes.argmax()])


def _usual_step(times: Seconds, default: float) -> float:
    """The time between frames: a mean, since timestamps may be rounded, that leaves gaps out."""
    steps = np.diff(np.unique(times))
    return float(steps[steps < 1.5 * np.median(steps)].mean()) if len(steps) else default


def _gaps(times: Seconds, period: float) -> list[tuple[int, float]]:
    """The places from which on all frames are well later than all before, and by how many seconds."""
    gaps = np.minimum.accumulate(times[::-1])[::-1][1:] - np.maximum.accumulate(times)[:-1]
    return [(place + 1, float(gaps[place])) for place in np.flatnonzero(gaps > 1.5 * period).tolist()]


def _numbers(times: Seconds, skips: list[tuple[float, float, float]]) -> NDArray[np.int64]:
    """Frames are counted one by one, and by the clock around each skip, so that later frames keep their numbers."""
    steps = np.diff(times, prepend=times[:1])
    counts = np.ones(len(times), np.int64)
    for start, end, period in skips:
        near = (times > start - _REORDERED * period) & (times < end + _REORDERED * period)
        counts[near] = np.rint(steps[near] / period).clip(1)
    return np.cumsum(counts) - 1
