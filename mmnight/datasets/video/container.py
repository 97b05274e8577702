"""Which files are videos, and opening one so that FFmpeg reads nothing else."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition

from mmnight.errors import UserError
from mmnight.limits import MOST_PIXELS

VIDEO_SUFFIXES = (
    *('.mp4', '.mov', '.avi', '.mkv', '.m4v', '.webm', '.mpg', '.mpeg', '.mts', '.m2ts', '.ts', '.wmv', '.flv'),
    *('.3gp', '.3g2', '.3gpp', '.asf', '.f4v', '.m2t', '.vob', '.mxf', '.ogv', '.dav'),
    *('.lrv', '.lrf'),  # the small copies that GoPro's and DJI's cameras write
    *('.h264', '.h265', '.264', '.265', '.hevc', '.mjpeg', '.mjpg'),
)
DRAWN_TAG = 'Detections drawn by mmnight'  # the `comment` in the metadata of our own output
_USUAL_FPS = 30.0  # for a file that gives none

# FFmpeg chooses a demuxer by content, not by suffix. Those of playlists and concat lists open what the file names.
_DEMUXERS = 'mov,avi,matroska,mpeg,mpegts,asf,flv,live_flv,mxf,ogg,dhav,h264,hevc,m4v,mpegvideo,mjpeg,jpeg_pipe,mpjpeg'


class DamagedVideoError(UserError):
    """`damage` completes a sentence that starts with the file's name: 'breaks off at 12.0 s'."""

    def __init__(
        self, path: Path, damage: str = 'cannot be read as a video', fix: str = 'Copy it again, or remove it'
    ) -> None:
        super().__init__(f'{path} {damage}. {fix}.')
        self.damage = damage


def is_video(name: str) -> bool:
    return name.lower().endswith(VIDEO_SUFFIXES)


@contextmanager
def open_stream(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """A file and its first video track. Cover art is not a track."""
    if not path.is_file():
        raise DamagedVideoError(path)
    options = dict(format_whitelist=_DEMUXERS, protocol_whitelist='file', max_pixels=str(MOST_PIXELS))
    options['fflags'] = '+sortdts'  # an AVI is then read by its index, and keeps its timing past a hole
    options['resync_size'] = str(2**31 - 1)  # and a transport stream goes on after a hole of any size
    try:
        container = av.open(f'file:{path.absolute()}', 'r', options=options)
    except av.FFmpegError:
        raise DamagedVideoError(path) from None
    with container:
        tracks = (track for track in container.streams.video if Disposition.attached_pic not in track.disposition)
        if (stream := next(tracks, None)) is None or stream.cctx is None:
            raise DamagedVideoError(path, 'has no video track that can be decoded')
        if stream.cctx.width * stream.cctx.height > MOST_PIXELS:
            raise DamagedVideoError(path, f'is over the limit of {MOST_PIXELS:,} pixels', 'Scale it down')
        stream.cctx.options = dict(max_pixels=MOST_PIXELS)
        yield container, stream


def read_packets(container: InputContainer) -> Iterator[av.Packet]:
    """Those of every track, in the file's order, until it ends or makes no more sense."""
    with suppress(av.FFmpegError):  # the timeline notices an early end
        yield from (packet for packet in container.demux() if packet.size)


def header_fps(stream: av.VideoStream) -> float:
    return float(stream.average_rate or stream.guessed_rate or _USUAL_FPS)


def has_running_clock(container: InputContainer) -> bool:
    """MPEG streams can be cut and joined as bytes. They state no length, and their timestamps may jump."""
    return bool(container.format.flags & av.format.Flags.ts_discont.value)
