"""Which frames are copies of each other, judged by their fingerprints.

Two tests must agree. The thumbnails' detail must correlate: dark frames share their large shapes (a black sky over a
lit road), but not the places of their lights. And their grey levels must match all over, which tells apart frames
that share only a bonnet, a dashboard or burnt-in text. `tools/benchmarks/fingerprints.py` measures the limits below.
"""

import numpy as np
from numpy.typing import NDArray

from mmnight.datasets.fingerprints import COLUMNS, ROWS, Fingerprints, thumbnails

Floats = NDArray[np.float32]

# The most residual that a copy may leave, by its correlation, with straight lines between. Heavy compression blurs
# detail and keeps the levels; a wrong colour matrix (BT.601 for BT.709) keeps detail and moves coloured things' levels.
_MOST_LINEAR_RESIDUAL = {0.96: 0.8, 0.98: 1.05, 0.995: 2.0}
_MOST_CLIPPING_RESIDUAL = {0.85: 0.15, 0.975: 0.2, 0.99: 0.7}
_GAINS = 0.8, 1.25  # of contrast; limited range against full is 219/255
_MOST_BRIGHTENING = 20  # grey levels, of the whole frame
_FAINT = 8  # grey levels of local contrast, under which detail is more and more the codec's own
_FLAT = 1.5  # grey levels: the standard deviation that sensor noise may leave along a row of cells
_LIKE_BRIGHTNESS = 5  # grey levels between two blank frames

_LEAST_SKETCH_CORRELATION = 0.8
_MOST_TRIES = 4  # candidates that are verified for one query, which bounds the work on a parked camera's frames
_QUERY_BLOCK, _TILE = 512, 1024  # so that a table of correlations stays in the processor's cache


def find_copies(queries: Fingerprints, among: Fingerprints) -> NDArray[np.int64]:
    """For each query, the place of a frame in `among` that shows the same picture, perhaps mirrored, or else -1.

    Blank and unreadable frames are copies of nothing. Both sides are sorted by brightness, so that a block of queries
    meets only the frames that are about as bright.
    """
    found = np.full(len(queries), -1, np.int64)
    places, brightness, sketches = _index(among)
    query_places, query_brightness, query_sketches = _index(queries)
    for start in range(0, len(query_places), _QUERY_BLOCK):
        block = slice(start, start + _QUERY_BLOCK)
        darkest, brightest = query_brightness[block][[0, -1]]
        first, last = brightness.searchsorted([darkest - _MOST_BRIGHTENING, brightest + _MOST_BRIGHTENING])
        for candidates, promising in _candidates(query_sketches[block], sketches[first:last]):
            tried = promising & (found[query_places[block]] < 0)
            ours, theirs = query_places[block][tried], places[first + candidates[tried]]
            a, b = thumbnails(queries[ours]), thumbnails(among[theirs])
            copied = _are_copies(a, b) | _are_copies(a, b[:, :, ::-1])
            found[ours[copied]] = theirs[copied]

    equal = {among[place].tobytes(): place for place in places}  # so that no look-alike can hide an equal file
    found[query_places] = [equal.get(queries[place].tobytes(), found[place]) for place in query_places]
    return found


def same_pictures(a: Fingerprints, b: Fingerprints) -> NDArray[np.bool_]:
    """Row by row, whether a file still shows what it did, so that its boxes still hold: a mirrored one does not.

    Two blank frames of like brightness are the same here, and so are two unreadable ones.
    """
    same = np.asarray((a == b).all(1))
    changed = np.flatnonzero(~same & a.any(1) & b.any(1))
    for rows in np.array_split(changed, len(changed) // _TILE + 1):
        before, after = thumbnails(a[rows]), thumbnails(b[rows])
        like_brightness = abs(before - after).mean((1, 2)) <= _LIKE_BRIGHTNESS
        same[rows] = _are_copies(before, after) | (_are_blank(before) & _are_blank(after) & like_brightness)
    return same


def _index(fingerprints: Fingerprints) -> tuple[NDArray[np.intp], Floats, Floats]:
    """The place, mean level and sketch of each frame that is not blank, from the darkest to the brightest."""
    parts = []
    for part in np.array_split(fingerprints, len(fingerprints) // _TILE + 1):
        levels = thumbnails(part)
        parts.append((_are_blank(levels), levels.mean((1, 2)), _sketch(levels)))
    blank, brightness, sketches = map(np.concatenate, zip(*parts, strict=True))
    order = brightness.argsort(stable=True)
    places = order[~blank[order]]
    return places, brightness[places], sketches[places]


def _sketch(levels: Floats) -> Floats:
    """(N, 35) unit vectors for a first search: the detail above the bonnet, folded to be the same in a mirror."""
    detail = _detail(levels)[0][:, 1:6]
    return _unit((detail + detail[:, :, ::-1])[:, :, : COLUMNS // 2])


def _candidates(queries: Floats, among: Floats) -> list[tuple[NDArray[np.intp], NDArray[np.bool_]]]:
    """Rounds of one place in `among` for each query's sketch, likeliest first, and whether it is worth verifying.

    Each tile of `among` offers only its best, so memory does not grow with the number of frames that look alike.
    """
    starts = range(0, len(among), _TILE)
    places = np.empty((len(starts), len(queries)), np.intp)
    scores, rows = np.empty(places.shape, np.float32), np.arange(len(queries))
    for tile, start in enumerate(starts):
        correlations = queries @ among[start : start + _TILE].T
        best = correlations.argmax(1)
        places[tile], scores[tile] = start + best, correlations[rows, best]
    rounds = (-scores).argsort(0)[:_MOST_TRIES]
    return [(places[tiles, rows], scores[tiles, rows] >= _LEAST_SKETCH_CORRELATION) for tiles in rounds]


def _are_blank(levels: Floats) -> NDArray[np.bool_]:
    """Flat but for two rows of cells at most, besides the top one: room for burnt-in text or a lone lamp."""
    return (levels[:, 1:].std(2) > _FLAT).sum(1) <= 2


def _are_copies(a: Floats, b: Floats) -> NDArray[np.bool_]:
    """Pair by pair, for (N, ROWS, COLUMNS) thumbnails."""
    (detail_a, contrast_a), (detail_b, contrast_b) = _detail(a), _detail(b)
    correlation = np.vecdot(_unit(detail_a), _unit(detail_b))
    tolerance = 1 + np.minimum(contrast_a, contrast_b) / _FAINT  # resizing and codecs err most beside edges

    def within(limits: dict[float, float], residual: Floats) -> NDArray[np.bool_]:
        most = np.interp(correlation, list(limits), list(limits.values()), left=0)
        return np.square(residual / tolerance).mean((1, 2)) < most**2

    copied = within(_MOST_LINEAR_RESIDUAL, _linear_residual(a, b))
    for original, copy in (a, b), (b, a):
        has_black = copy.min((1, 2)) < 2
        copied |= has_black & within(_MOST_CLIPPING_RESIDUAL, _clipping_residual(original, copy))
    return copied & (abs((a - b).mean((1, 2))) <= _MOST_BRIGHTENING)


def _linear_residual(a: Floats, b: Floats) -> Floats:
    """What a small change of brightness and contrast leaves unexplained. It is the same size either way round."""
    a, b = a - a.mean((1, 2), keepdims=True), b - b.mean((1, 2), keepdims=True)
    gain = (b.std((1, 2), keepdims=True) + 1e-3) / (a.std((1, 2), keepdims=True) + 1e-3)
    half = np.sqrt(gain.clip(*_GAINS))
    return b / half - a * half


def _clipping_residual(original: Floats, copy: Floats) -> Floats:
    """What is left unexplained if full-range video was read as limited, which turns levels up to 16 into black.

    Much of a night frame is that dark. A cell's new mean depends on how its pixels were spread, so it has a range:
    from that of an even cell, up to an envelope that was fitted to real frames.
    """
    least = ((original - 16) * (255 / 219)).clip(0, 255)
    return copy - copy.clip(least, least + original * np.exp(-original / 40))


def _detail(levels: Floats) -> tuple[Floats, Floats]:
    """Local contrast normalisation, so that no bright part outweighs the rest; and that contrast, in grey levels."""
    detail = levels - _blur(levels)
    variance = _blur(np.square(detail))
    return detail / np.sqrt(variance + _FAINT**2), np.sqrt(variance)


def _gaussian(cells: int) -> Floats:
    weights = np.exp(-0.5 * np.subtract.outer(np.arange(cells), np.arange(cells)) ** 2)
    weights[weights < 1e-3] = 0  # subnormal numbers are slow
    return (weights / weights.sum(0)).astype(np.float32)


_BLUR = np.kron(_gaussian(ROWS), _gaussian(COLUMNS))


def _blur(levels: Floats) -> Floats:
    """A Gaussian blur of one cell, as one matrix product for all frames."""
    return (levels.reshape(-1, ROWS * COLUMNS) @ _BLUR).reshape(levels.shape)


def _unit(cells: Floats) -> Floats:
    vectors = cells.reshape(len(cells), cells.shape[1] * cells.shape[2])
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-6)
