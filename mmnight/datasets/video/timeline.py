"""Each frame's time and number, across joins, pauses and holes."""

import itertools
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mmnight.datasets.video.packets import PacketTable

Mask = NDArray[np.bool_]
Seconds = NDArray[np.float64]

_LONGEST_PAUSE = 10.0  # seconds. A longer jump of a running clock is a join, as it is to the ffmpeg program.
_ODD_PAUSE = 0.5  # seconds. A camera that only varies its rate seldom waits longer.
_FLAG_LEAD = 3  # FFmpeg flags a packet as corrupt up to so many packets before a break in the stream
_REORDERED = 8  # frames: how far the orders of decoding and of display may differ


class Timeline:
    """A video's packets, in the order of decoding. Each array but `shown` has an entry for each packet.

    Attributes:
        times: Seconds from the first frame. Joined pieces follow one another; a pause or a hole keeps its length.
        numbers: From 0, in display order. Frames lost in a hole are counted. -1 if the packet shows no frame.
        shown: The packets that show a frame, in display order.
        keyframes: Where decoding can start.
        closed: Keyframes after which nothing refers back, so that the decoder can jump to them.
        restarts: Where another recording may begin, so that the decoder must forget the last.
        broken: Known to be damaged, or to be built on what is lost.
        suspect: Only decoding can tell whether it is whole, as just before a join.
        holes: Each stretch of lost frames, from and to, in seconds.
        reordered_blindly: The container does not say in which order B-frames are shown, so only the decoder knows.
        untimed: The container gives no timestamps at all.
    """

    def __init__(self, path: Path) -> None:
        table = PacketTable(path)
        rows = table.rows
        self.codec, self.has_b_frames, self.cut_short = table.codec, table.has_b_frames, table.cut_short
        self.closed: Mask = rows['closed'].copy()
        self.keyframes: Mask = rows['key'].copy()
        self.keyframes[:1] |= not self.keyframes.any()
        self._read_flags(table)

        has_pts = table.format not in ('avi', 'asf') and not np.isnan(rows['pts']).any()
        self.reordered_blindly = table.has_b_frames and not has_pts
        self.untimed = not has_pts and bool(np.isnan(rows['dts']).all())
        clock = _filled(rows['dts'], np.where(rows['duration'] > 0, rows['duration'], table.period))
        stamps = rows['pts'] if has_pts else clock

        self.times: Seconds = np.zeros(len(rows))
        self.numbers = np.full(len(rows), -1)
        self.holes: list[tuple[float, float]] = []
        self.seconds, self._count = 0.0, 0
        shows = ~rows['trimmed'] & ~_second_fields(table)
        for piece in _pieces(table, stamps, clock):
            self.restarts[piece][:1] = True
            packets = piece.start + np.flatnonzero(shows[piece] & _decodable(stamps[piece], self.keyframes[piece]))
            if len(packets):
                self._append(table, packets[np.argsort(stamps[packets], kind='stable')], np.sort(stamps[packets]))
        shown = np.flatnonzero(self.numbers >= 0)
        self.shown = shown[np.argsort(self.numbers[shown])]

    def _read_flags(self, table: PacketTable) -> None:
        """Joining two streams gets them flagged just as damage does, but a join always goes on with a keyframe."""
        rows = table.rows
        flagged = rows['corrupt'] & table.running_clock
        after_flag = _spread(flagged, _FLAG_LEAD)
        at_join = flagged & _spread(self.keyframes[::-1], _FLAG_LEAD)[::-1]
        self.restarts: Mask = after_flag & self.keyframes
        self.broken: Mask = rows['zeroed'] | (rows['corrupt'] & ~at_join)
        self.broken[:-1] |= rows['zeroed'][1:]  # the zeros may have begun in the packet before
        self.suspect: Mask = flagged | after_flag
        self.suspect[-1:] = table.running_clock
        self.broken[-1:] |= table.cut_short and table.running_clock  # other containers drop or flag half a packet

    def _append(self, table: PacketTable, packets: NDArray[np.int64], stamps: Seconds) -> None:
        """Give times and numbers to the frames of one recording, which are in display order."""
        period = _usual_step(stamps, table.period)
        steps, counts = np.diff(stamps), np.ones(len(stamps) - 1, np.int64)
        holes = []
        for gap in np.flatnonzero(steps > 1.5 * period).tolist():
            first, last = sorted(packets[gap : gap + 2].tolist())
            near = slice(max(0, first - _REORDERED), last + _REORDERED)
            credible = steps[gap] < max(_LONGEST_PAUSE, table.stated_seconds)  # damage may hit a timestamp too
            if steps[gap] > _ODD_PAUSE and not self.keyframes[packets[gap + 1]]:  # so a flag here was for no join
                self.broken[near] |= _spread(table.rows['corrupt'][near], _FLAG_LEAD)
            if credible and self._lost_frames(table, near):
                holes.append(gap)
            elif table.running_clock and steps[gap] > _LONGEST_PAUSE:
                steps[gap] = period
            elif steps[gap] > _ODD_PAUSE > 2 * period:
                self.suspect[packets[gap : gap + 2]] = True
            if holes[-1:] == [gap] or self.restarts[first + 1 : last + 1].any():
                counts[gap] = round(steps[gap] / period)

        times = self.seconds + np.r_[0, np.cumsum(steps)]
        self.times[packets], self.numbers[packets] = times, self._count + np.r_[0, np.cumsum(counts)]
        self.holes += [(times[gap] + period, times[gap + 1]) for gap in holes]
        self.seconds, self._count = float(times[-1] + period), int(self.numbers[packets[-1]]) + 1

    def _lost_frames(self, table: PacketTable, near: slice) -> bool:
        """Whether a gap in time among these packets is damage, and no mere pause. If so, its edges count as broken."""
        for packet in near.start + np.flatnonzero(table.rows['after_stray_bytes'][near]):
            self.broken[max(0, packet - 1)] = True
            self.broken[packet] |= not self.keyframes[packet]
        return bool(self.broken[near].any()) or (table.cut_short and near.stop >= len(self.broken))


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
