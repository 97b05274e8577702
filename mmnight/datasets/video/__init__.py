"""Reading video through PyAV. A frame is known by its time, and named by its number."""

from mmnight.datasets.video.container import DRAWN_TAG, VIDEO_SUFFIXES, DamagedVideoError, is_video
from mmnight.datasets.video.reader import Frame, Video

__all__ = ['DRAWN_TAG', 'VIDEO_SUFFIXES', 'DamagedVideoError', 'Frame', 'Video', 'is_video']
