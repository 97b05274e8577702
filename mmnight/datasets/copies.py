"""Which frames are copies of each other, judged by their fingerprints."""

import numpy as np
from numpy.typing import NDArray

from mmnight.datasets.fingerprints import COLUMNS, ROWS, Fingerprints, thumbnails

_LEAST_CORRELATION = 0.998
_BLOCK = 2048


def find_copies(queries: Fingerprints, among: Fingerprints) -> NDArray[np.int64]:
    """For each query, the place of a frame in `among` that shows the same picture, or -1."""
    found = np.full(len(queries), -1, np.int64)
    ours, theirs = _patterns(queries), _patterns(among)
    for row in range(0, len(ours), _BLOCK):
        for column in range(0, len(theirs), _BLOCK):
            scores = ours[row : row + _BLOCK] @ theirs[column : column + _BLOCK].T
            hit = scores.max(1) > _LEAST_CORRELATION
            found[row : row + _BLOCK][hit] = column + scores[hit].argmax(1)
    return found


def same_pictures(a: Fingerprints, b: Fingerprints) -> NDArray[np.bool_]:
    """Row by row. Two blank frames of like brightness are the same here, and so are two unreadable ones."""
    alike = (_patterns(a) * _patterns(b)).sum(1) > _LEAST_CORRELATION
    return (alike | (abs(thumbnails(a) - thumbnails(b)).max((1, 2)) < 3)) & (a.any(1) == b.any(1))


def _patterns(fingerprints: Fingerprints) -> NDArray[np.float32]:
    cells = thumbnails(fingerprints)
    blank = cells[:, 2:-2].std((1, 2)) < 0.7
    cells = (cells - cells.mean((1, 2), keepdims=True)).reshape(-1, ROWS * COLUMNS)
    return cells / np.where(blank, np.inf, np.linalg.norm(cells, axis=1))[:, None]
