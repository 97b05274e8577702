"""Choosing a few frames that stand for many."""

from collections.abc import Sequence

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward

from mmnight.datasets.images import read_image, resize

_THUMBNAIL = (16, 9)


def varied(paths: Sequence[str], count: int) -> list[int]:
    """The places of the most typical frame of each of `count` clusters of looks. No detector has a say."""
    if len(paths) <= count:
        return list(range(len(paths)))
    looks = np.sqrt([resize(read_image(path), *_THUMBNAIL).ravel() for path in paths], dtype=float)  # lifts the dark
    clusters, chosen = fcluster(ward(looks), count, 'maxclust'), []
    for members in (np.flatnonzero(clusters == cluster) for cluster in np.unique(clusters)):
        chosen.append(int(members[np.square(looks[members] - looks[members].mean(axis=0)).sum(axis=1).argmin()]))
    return sorted(chosen)
