"""What a set of records holds, and what is wrong with it."""

import itertools
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mmnight.datasets.images import DamagedImageError, image_size, is_readable
from mmnight.datasets.records import Records
from mmnight.hardware import cores_per_rank
from mmnight.progress import progress_bar

_SLACK = 2  # pixels: formats differ by one in where a box ends
_CHECKED_AT_ONCE = 256


def summarise(records: Records) -> dict[str, Any]:
    """One split's entry of `inspect --json`, from the labels alone."""
    problems = Counter(records.problems)
    problems['missing_image'] = int((records.paths == '').sum())
    if records.release is not None:
        problems['image_without_boxes'] = len(records) - len(np.unique(records.owners))
    summary = {
        'images': len(records),
        'boxes': records.box_counts(),
        'ignored': int(records.ignored.sum()),
        'problems': dict(+problems),
    }
    if times := Counter(filter(None, records.timeofday.tolist())):
        summary['timeofday'] = dict(times.most_common())
    return summary


def read_sizes(records: Records) -> NDArray[np.float64]:
    """The (N, 2) widths and heights in the image files' headers; NaN for a missing or unreadable file."""
    sizes = np.full((len(records), 2), np.nan)
    for image, path in enumerate(records.paths.tolist()):
        with suppress(DamagedImageError):
            sizes[image] = image_size(path) if path else np.nan
    return sizes


def outside_image(records: Records, sizes: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Which boxes have their centre off the image, as most do when images were resized and labels were not."""
    centres = (records.boxes[:, :2] + records.boxes[:, 2:]) / 2
    return np.logical_or(*((centres < 0) | (centres > sizes[records.owners])).T)


def wrong_size(records: Records, sizes: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Which images decode at another size than their labels assume."""
    return (records.sizes > 0).all(axis=1) & ~np.isnan(sizes[:, 0]) & (records.sizes != sizes).any(axis=1)


def damaged_inside(paths: list[str]) -> int:
    """How many of these images, whose headers are sound, do not decode whole."""
    damaged = 0
    with progress_bar('Checking images', len(paths)) as advance, ThreadPoolExecutor(cores_per_rank(1)) as pool:
        for batch in itertools.batched(paths, _CHECKED_AT_ONCE):
            for readable in pool.map(is_readable, batch):
                damaged += not readable
                advance()
    return damaged


def image_problems(records: Records) -> dict[str, int]:
    """The problems that only the image files show."""
    sizes = read_sizes(records)
    leaving = (records.boxes[:, :2] < -_SLACK) | (records.boxes[:, 2:] > sizes[records.owners] + _SLACK)
    opened = ~np.isnan(sizes[:, 0])
    found = dict(
        unreadable_image=(~opened & (records.paths != '')).sum() + damaged_inside(records.paths[opened].tolist()),
        image_of_wrong_size=wrong_size(records, sizes).sum(),
        box_leaving_image=leaving.any(axis=1).sum(),
    )
    return {kind: int(count) for kind, count in found.items() if count}
