"""How much independent evidence a validation set holds, and whether that is enough for a verdict."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mmnight.datasets.drives import natural_key
from mmnight.datasets.records import Records
from mmnight.datasets.rides import rides_of

FEWEST_IMAGES, FEWEST_RIDES, FEWEST_BOXES = 30, 3, 30
_FEWEST_BLOCKS = 10
_ALIKE, _UNRELATED = 0.5, 0.2  # autocorrelations of the frames' labels


@dataclass(frozen=True)
class Uncorrected:
    """Frames whose labels show no work on the drafts that they were made from."""

    frames: NDArray[np.bool_]
    description: str
    unfinished: bool  # False if there are few enough that the drafts may have been right


def shortage(truth: Records) -> str | None:
    """Why these labels cannot support a verdict, if they cannot."""
    if len(truth) < FEWEST_IMAGES:
        return 'too few images'
    if count_rides(truth) < FEWEST_RIDES:
        return 'too few rides'
    return 'too few boxes' if len(rare_classes(truth)) == len(truth.box_counts()) else None


def count_rides(truth: Records) -> int:
    return len(np.unique(rides_of(truth.names.tolist())))


def rare_classes(truth: Records) -> list[str]:
    """Those with some boxes, but too few, or on too few rides: a parked car is one object in a hundred frames."""
    rides = rides_of(truth.names.tolist())[truth.owners]
    return [
        name
        for name, boxes in truth.box_counts().items()
        if boxes < FEWEST_BOXES
        or len(np.unique(rides[(truth.labels == truth.classes.index(name)) & ~truth.ignored])) < FEWEST_RIDES
    ]


def resampling_units(truth: Records) -> NDArray[np.int64]:
    """Number each image by what it is drawn with: its ride or, where names show no two, its block of neighbours."""
    rides = rides_of(truth.names.tolist())
    if 1 < len(np.unique(rides)) < len(truth):
        return rides
    order = np.argsort([natural_key(name) for name in truth.names.tolist()])
    if (length := _block_length(truth, order)) > 1:
        return np.argsort(order) // length
    return rides if rides.any() else np.arange(len(truth))


def effective_count(units: NDArray[np.int64]) -> float:
    """Kish's effective sample size: the number of units if they are of one size, and less if a few dominate."""
    sizes = np.bincount(units)
    return float(sizes.sum() ** 2 / np.square(sizes).sum())


def _block_length(truth: Records, order: NDArray[np.intp]) -> int:
    """For a block bootstrap: twice the lag at which neighbours' labels stop being alike, or 1 if they never are.

    Frames cut from a video give themselves away so, whatever their names: their boxes change slowly in number and size.
    """
    counts = np.bincount(truth.owners, minlength=len(truth))
    sizes = np.bincount(truth.owners, np.log1p(truth.areas), len(truth)) / np.maximum(counts, 1)
    longest, length = max(1, len(truth) // _FEWEST_BLOCKS), 1
    for series in (values[order] - values.mean() for values in (counts, sizes) if np.ptp(values) > 1e-6):
        spectrum = np.abs(np.fft.rfft(series, 2 * len(series))) ** 2
        correlation = np.fft.irfft(spectrum)[: len(series)] / (series @ series)
        if correlation[1] > max(_ALIKE, 4 / np.sqrt(len(series))):
            length = max(length, 2 * int(np.argmax(correlation < _UNRELATED)))
    return min(length, longest)
