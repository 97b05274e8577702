"""Choosing a score threshold from labelled data."""

import math

import numpy as np
from numpy.typing import NDArray


def threshold_at_chance(scores: NDArray[np.float64], hits: NDArray[np.bool_], chance: float) -> float:
    """The score from which a detection is right with at least that chance; infinity if there is none.

    From the highest score down, each detection pays 1 if it is a hit and costs `chance`. The threshold is where the
    profit peaks. One lucky hit is not enough.
    """
    order = np.argsort(-scores, kind='stable')
    profit = (hits[order] - chance).cumsum()
    return float(scores[order[profit.argmax()]]) if profit.max(initial=0) >= 1 else math.inf
