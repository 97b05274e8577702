"""Which frames to take from a video, at one in every so many seconds."""

import numpy as np
from numpy.typing import NDArray

from mmnight.datasets.video.timeline import Timeline

_KEYFRAMES_PROBED, _GAP_SLACK = 4, 1.1


def sampled_packets(timeline: Timeline, fps: float, every: float) -> NDArray[np.int64]:
    """The first frame of each span, or its first keyframe while those are close enough: they decode on their own.

    Stored runs find their frames again by number, so the choice must stay the same for a video of constant rate.
    """
    shown, span = timeline.shown, max(1, every * fps)
    if not len(shown):
        return shown
    positions = _positions(timeline, fps)
    spans = positions // span
    keys = np.flatnonzero(timeline.keyframes[shown])
    taken = keys[:0]
    if _keyframes_stand_alone(timeline) and _are_dense(positions[keys], span):
        taken = keys[_firsts(spans[keys])]
        if len(far := np.flatnonzero(np.diff(positions[taken]) > 2 * span * _GAP_SLACK)):
            taken = taken[: far[0] + 1]
        elif positions[-1] - positions[keys[-1]] < 1 + min(fps, len(shown) / 10) + span:
            return shown[taken]
    rest = _firsts(spans)
    return shown[np.r_[taken, rest[spans[rest] > spans[taken].max(initial=-1)]]]


def _positions(timeline: Timeline, fps: float) -> NDArray[np.float64]:
    """Each frame's time, in frames. At a constant rate that is its number, which no rounded timestamp can tip."""
    numbers, times = timeline.numbers[timeline.shown], timeline.times[timeline.shown]
    period = timeline.seconds / (numbers[-1] + 1)
    steady = np.abs(times - numbers * period).max() < period
    return numbers.astype(float) if steady else (times + 1e-6) * fps


def _keyframes_stand_alone(timeline: Timeline) -> bool:
    """Not if the container gives them no times, nor in H.264's open GOPs, where B-frames lead up to them."""
    closed = timeline.closed[timeline.keyframes][:_KEYFRAMES_PROBED].all()
    open_gop = timeline.codec == 'h264' and timeline.has_b_frames and not closed
    return not (timeline.untimed or timeline.reordered_blindly or open_gop)


def _are_dense(keyframes: NDArray[np.float64], span: float) -> bool:
    """Judged by the first few."""
    gaps = np.diff(keyframes[:_KEYFRAMES_PROBED])
    return bool(len(gaps) and keyframes[0] < 1 and gaps.max() <= span * _GAP_SLACK)


def _firsts(spans: NDArray[np.float64]) -> NDArray[np.int64]:
    return np.unique(spans, return_index=True)[1]
