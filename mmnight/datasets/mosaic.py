"""One training image from the busy parts of several frames. Most of a night frame is empty road and sky."""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mmnight.datasets.images import Pixels
from mmnight.datasets.views import View

Labels = NDArray[np.float32]  # (N, 6): x1, y1, x2, y2, class, and the weight of the label from 0 to 1

_OFF_CENTRE = 0.35  # the most that a tile's chosen object lies from its middle, as a share of its size
_LEAST_VISIBLE = 0.3  # of a box; one that is cut further gets weight 0


def mosaic(views: Sequence[View], labels: Sequence[Labels], grid: tuple[int, int]) -> tuple[Pixels, Labels]:
    """An image of the first frame's plain size, with a tile from each view, and its labels in pixels.

    Args:
        labels: Each frame's, as shares of its width and height, before any mirroring.
        grid: The numbers of columns and rows.
    """
    height, width = views[0].plain_shape
    columns, rows = (
        np.linspace(0, size, count + 1, dtype=int) for size, count in zip((width, height), grid, strict=True)
    )
    image, found = np.zeros((height, width, 3), np.uint8), []
    cells = itertools.product(itertools.pairwise(rows), itertools.pairwise(columns))
    for view, own, ((top, bottom), (left, right)) in zip(views, labels, cells, strict=True):
        found.append(_fill(image[top:bottom, left:right], view, own) + np.array([left, top, left, top, 0, 0]))
    return image, np.vstack(found).astype(np.float32)


def _fill(tile: Pixels, view: View, labels: Labels) -> np.ndarray:
    """Copy a window around one of the view's labels into the tile, and return the labels that show there."""
    rng = np.random.default_rng([view.draw.seed, 1])
    size, window = np.array(view.pixels.shape[1::-1]), np.array(tile.shape[1::-1])
    corners = labels[:, :4].reshape(-1, 2, 2).astype(float)
    if view.mirrored:
        corners[..., 0] = 1 - corners[:, ::-1, 0]
    corners *= size

    centre = rng.choice(corners).mean(axis=0) if len(corners) else rng.random(2) * size
    start, room = centre + (rng.uniform(-_OFF_CENTRE, _OFF_CENTRE, 2) - 0.5) * window, size - window
    start = start.clip(np.minimum(room, 0), np.maximum(room, 0)).round().astype(int)
    (x, y), (left, top), (width, height) = start.clip(0), (-start).clip(0), np.minimum(size, window)
    tile[top : top + height, left : left + width] = view.pixels[y : y + height, x : x + width]

    shown = (corners - start).clip(0, window)
    whole, visible = (np.diff(each, axis=1).prod(axis=(1, 2)) for each in (corners, shown))
    weights = labels[:, 5] * (visible >= _LEAST_VISIBLE * whole)
    return np.column_stack([shown.reshape(-1, 4), labels[:, 4], weights])[visible > 1]
