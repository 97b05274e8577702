"""Decoding chosen frames of a video, and no more packets than they need."""

import heapq
from collections.abc import Iterator, Sequence
from pathlib import Path

import av
import numpy as np

from mmnight.datasets.video.container import DamagedVideoError, open_stream, read_packets
from mmnight.datasets.video.timeline import Mask, Timeline

_MOMENT = 0.25  # seconds
_HELD_BACK = 2  # pictures that a decoder keeps, to put B-frames before them


class Decoding:
    """Iterating gives each wanted packet's place in the timeline and its picture, in display order.

    A damaged frame is left out, with those up to the next keyframe, which are built on it. The rest is still given,
    and `DamagedVideoError` is raised at the end. `rough` leaves out deblocking, which a thumbnail would not show.
    """

    def __init__(self, path: Path, timeline: Timeline, wanted: Mask, rough: bool = False) -> None:
        self._options = dict(skip_loop_filter='all') if rough else {}
        self._path, self._timeline, self._wanted = path, timeline, wanted
        self._keyframes = np.flatnonzero(timeline.keyframes)
        self._spoilt = np.zeros_like(wanted)
        self._awaited: list[tuple[int, int]] = []  # a heap of the numbers and packets that the decoder holds
        self._complained = False
        for packet in np.flatnonzero(timeline.broken).tolist():
            self._spoil(packet)

    def __iter__(self) -> Iterator[tuple[int, av.VideoFrame]]:
        timeline, needed, skippable = self._timeline, self._needed(), self._skippable()
        with open_stream(self._path) as (container, stream):
            decoder = stream.cctx
            decoder.thread_type = 'FRAME'  # with slice threads, H.264's decoder does not flag damaged frames
            decoder.options |= self._options
            packets = (packet for packet in read_packets(container) if packet.stream_index == stream.index)
            for place, packet in zip(range(len(needed)), packets, strict=False):
                if not needed[place]:
                    continue
                jumps_into_open_gop = timeline.keyframes[place] and not (needed[place - 1] or timeline.closed[place])
                if place and (timeline.restarts[place] or jumps_into_open_gop):
                    yield from self._drain(decoder)  # only here, since it leaves the decoder's threads idle
                decoder.skip_frame = 'NONREF' if skippable[place] else 'DEFAULT'
                if timeline.numbers[place] >= 0 and not skippable[place]:
                    heapq.heappush(self._awaited, (timeline.numbers[place], place))
                packet.pts = packet.dts = place  # the picture comes back with it
                yield from self._decode(decoder, packet)
            yield from self._drain(decoder)
        if damage := self._damage():
            raise DamagedVideoError(self._path, damage)

    def _needed(self) -> Mask:
        """From each wanted or suspect packet back to the keyframe that it is built on."""
        timeline = self._timeline
        if timeline.reordered_blindly:
            return ~self._spoilt
        needed = np.zeros_like(self._wanted)
        for packet in np.flatnonzero((self._wanted | timeline.suspect) & ~self._spoilt & (timeline.numbers >= 0)):
            group = int(np.searchsorted(self._keyframes, packet, 'right')) - 1
            if timeline.numbers[packet] < timeline.numbers[self._keyframes[group]]:  # a B-frame of an open GOP
                group = max(0, group - 1)
            needed[self._keyframes[group] : packet + 1] = True
        needed[1:] |= needed[:-1] & (timeline.numbers[1:] < 0)  # a frame's second field
        return needed & ~self._spoilt

    def _skippable(self) -> Mask:
        """H.264's B-frames that are not asked for. Its decoder passes over those on which no other frame is built."""
        timeline = self._timeline
        b_frames = (timeline.numbers >= 0) & (timeline.numbers < np.maximum.accumulate(timeline.numbers))
        return b_frames & ~self._wanted & ~timeline.suspect & (timeline.codec == 'h264')

    def _decode(self, decoder: av.VideoCodecContext, packet: av.Packet | None) -> Iterator[tuple[int, av.VideoFrame]]:
        try:
            pictures = decoder.decode(packet)
        except av.FFmpegError:  # with threads it comes late, so the packet is found by its missing picture
            self._complained = True
            return
        for picture in pictures:
            place = self._awaited[0][1] if self._timeline.reordered_blindly and self._awaited else picture.pts
            if place is None:
                continue
            self._pass_over(self._timeline.numbers[place], place)
            if picture.is_corrupt:
                self._spoil(place)
            if self._timeline.reordered_blindly:  # just before damage, a picture may take a lost B-frame's place
                self._spoilt[place] = self._spoilt[place : place + _HELD_BACK + 1].any()
            if self._wanted[place] and not self._spoilt[place]:
                yield place, picture

    def _drain(self, decoder: av.VideoCodecContext) -> Iterator[tuple[int, av.VideoFrame]]:
        yield from self._decode(decoder, None)
        self._pass_over(np.inf, None)
        decoder.flush_buffers()

    def _pass_over(self, number: float, arrived: int | None) -> None:
        """Stop awaiting the frames up to this number. Some packets rightly give none, but not after a complaint."""
        while self._awaited and self._awaited[0][0] <= number:
            if (packet := heapq.heappop(self._awaited)[1]) != arrived and self._complained:
                self._spoil(packet)

    def _spoil(self, packet: int) -> None:
        numbers, later = self._timeline.numbers, self._keyframes[np.searchsorted(self._keyframes, packet, 'right') :]
        end = later[0] if len(later) else len(numbers)
        self._spoilt[packet:end] = True
        for leading in range(end + 1, len(numbers)):  # the B-frames of an open GOP are built on the one before
            if not 0 <= numbers[leading] < numbers[end]:
                break
            self._spoilt[leading] = True

    def _damage(self) -> str:
        timeline = self._timeline
        lost = self._spoilt[timeline.shown]
        if lost.all():
            return 'has no frame that can be decoded'
        edges = np.flatnonzero(np.diff(lost, prepend=False, append=False)).reshape(-1, 2)
        stretches = np.r_[timeline.times[timeline.shown], timeline.seconds][edges].tolist()
        if timeline.cut_short:
            stretches.append([timeline.seconds, timeline.seconds])
        return _describe([*stretches, *timeline.holes], timeline.seconds)


def _describe(stretches: list[Sequence[float]], seconds: float) -> str:
    """The first damage in words, from the stretches of a video that give no frames. Those a second apart are one."""
    merged: list[list[float]] = []
    for start, end in sorted(map(tuple, stretches)):
        if merged and start < merged[-1][1] + 1:
            merged[-1][1] = max(end, merged[-1][1])
        else:
            merged.append([start, end])
    if not merged:
        return ''
    (start, end), *others = merged
    if end > seconds - _MOMENT:
        return f'breaks off at {start:.1f} s'
    where = f'at {start:.1f} s' if end - start < _MOMENT else f'from {start:.1f} s to {end:.1f} s'
    return f'is damaged {where}' + (f', and again at {others[0][0]:.1f} s' if others else '')
