"""What a container says about its video packets, from one reading that decodes nothing."""

from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from mmnight.datasets.video.bitstream import is_idr, is_zeroed
from mmnight.datasets.video.container import has_running_clock, header_fps, open_stream, read_packets

_STRAY_BYTES, _OVERHEAD = 2048, 1.25  # more than a container puts between two packets, and around them
_TS_PACKET_SIZES = (188, 192, 204)
_TS_PADDING = 1 << 15  # bytes of empty blocks, which may follow the last packet
_INTERLACED = (2, 3, 4, 5)  # FFmpeg's field orders
_ROW = np.dtype(
    [(name, float) for name in ('pts', 'dts', 'duration')]  # in seconds; a timestamp that is not given is NaN
    + [(name, bool) for name in ('key', 'closed', 'trimmed', 'corrupt', 'zeroed', 'after_stray_bytes')]
)


class PacketTable:
    """`rows` has a row for each packet of the video track, in the file's order, which is the order of decoding."""

    def __init__(self, path: Path) -> None:
        self._end = 0.0  # of any track, in seconds, since the sound may outlast the picture
        self._position, self._carried = 0, 0  # where the latest video packet began, and all packets' bytes since
        self._reached = 0.0  # about where in the file the last packet of any track ends
        self._video_starts: dict[int, int] = {}  # where in the file each video track begins
        with open_stream(path) as (container, stream):
            self.format = container.format.name.split(',')[0]
            self.running_clock = has_running_clock(container)
            self.period = 1 / header_fps(stream)
            self.stated_seconds = (container.duration or 0) / av.time_base
            self.codec = stream.cctx.name
            self.has_b_frames = stream.cctx.has_b_frames
            self.interlaced = stream.cctx.field_order in _INTERLACED
            self.rows = np.fromiter(self._read(container, stream), _ROW)
            self.cut_short = self._ended_early(container, stream)
        stray = self.rows['after_stray_bytes']
        stray &= stray.sum() <= max(3, len(stray) / 10)  # or else the stream is padded to a constant bit rate

    def _read(self, container: InputContainer, stream: av.VideoStream) -> Iterator[tuple[float, ...]]:
        videos = {track.index for track in container.streams.video}
        for packet in read_packets(container):
            tick = float(packet.time_base or 0)
            pts, dts = (np.nan if stamp is None else stamp * tick for stamp in (packet.pts, packet.dts))
            duration = (packet.duration or 0) * tick
            self._end = max(self._end, pts + duration, dts + duration)
            if packet.stream_index in videos:
                self._video_starts.setdefault(packet.stream_index, packet.pos or 0)
            if packet.stream_index == stream.index:
                previous, self._position = self._position, packet.pos or self._position
                # A demuxer skips what it cannot parse. An MP4's follows an index, and may skip anything.
                unexplained = self._position - previous - _OVERHEAD * self._carried
                stray = unexplained > _STRAY_BYTES and previous > 0 and self.format != 'mov'
                content, key = bytes(packet), packet.is_keyframe
                closed, zeroed = key and self._closes_gop(content, stream), is_zeroed(content, self.codec)
                yield pts, dts, duration, key, closed, packet.is_discard, packet.is_corrupt, zeroed, stray
                self._carried = 0
            self._carried += packet.size
            self._reached = max(self._reached, (packet.pos or 0) + _OVERHEAD * packet.size)

    def _closes_gop(self, keyframe: bytes, stream: av.VideoStream) -> bool:
        if self.codec in ('h264', 'hevc'):
            return is_idr(keyframe, self.codec, stream.cctx.extradata)
        return not self.has_b_frames

    def _ended_early(self, container: InputContainer, stream: av.VideoStream) -> bool:
        latest_end = self._end + max(0.5, 2 * self.period)
        match self.format:
            case 'mov':  # its length may be edited, but its index lists each packet
                return len(self.rows) < sum(entry.size > 0 for entry in stream.index_entries)
            case 'mpegts':  # it states no length, but is made of blocks of one size
                size = container.size or 0
                partial = all((size - self._position) % block for block in _TS_PACKET_SIZES)
                goes_on_in_another_track = max(self._video_starts.values(), default=0) > self._position
                return partial or goes_on_in_another_track or size - self._reached > _TS_PADDING
            case 'avi':  # FFmpeg scales its duration to what is left of the file
                return latest_end < stream.frames * float(stream.time_base)
            case _:
                return container.duration_estimation_method == 'stream' and latest_end < self.stated_seconds
