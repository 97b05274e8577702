"""An endless order of samples in which each one, and its augmentation, follows from the seed and its position.

Resuming therefore skips nothing, and the numbers of loader workers and of ranks change nothing.
"""

import itertools
import math
import random
from collections.abc import Iterator, Sequence, Sized
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from mmengine.dist import get_dist_info
from mmengine.registry import DATA_SAMPLERS
from torch.utils.data import Sampler


class Draw(NamedTuple):
    """Which sample to load, and the seed of its augmentation."""

    sample: int
    seed: int


def derive_seed(*keys: int) -> int:
    return int(np.random.SeedSequence(keys).generate_state(1)[0])


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the global generators that MMDetection's transforms draw from, and put them back afterwards."""
    states = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed)
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


@DATA_SAMPLERS.register_module()
class PositionSampler(Sampler[Draw]):
    """Shuffles anew for each pass. A data set of several domains is drawn from in turn, so they mix equally.

    Args:
        batch: The number of samples in a global batch.
        share: The places in each batch that this rank loads; by default all.
    """

    def __init__(self, dataset: Sized, seed: int, batch: int = 1, share: range | None = None) -> None:
        self.sizes: Sequence[int] = getattr(dataset, 'domain_sizes', None) or [len(dataset)]
        self.seed = seed
        self.batch = batch
        self.share = share or range(batch)
        self._start = 0

    def skip(self, batches: int) -> None:
        self._start = batches * self.batch

    def __len__(self) -> int:
        return math.ceil(sum(self.sizes) * len(self.share) / self.batch)

    def __iter__(self) -> Iterator[Draw]:
        orders: dict[int, tuple[int, np.ndarray]] = {}  # each domain's current pass, and its order
        for position in (first + place for first in itertools.count(self._start, self.batch) for place in self.share):
            turn, domain = divmod(position, len(self.sizes))
            epoch, place = divmod(turn, self.sizes[domain])
            if domain not in orders or orders[domain][0] != epoch:
                order = np.random.default_rng([self.seed, domain, epoch]).permutation(self.sizes[domain])
                orders[domain] = epoch, order + sum(self.sizes[:domain])
            yield Draw(int(orders[domain][1][place]), derive_seed(self.seed, position))


@DATA_SAMPLERS.register_module()
class TurnSampler(Sampler[int]):
    """One pass in order, in which the ranks take turns at whole batches. No sample is repeated to even them out."""

    def __init__(self, dataset: Sized, seed: int, batch: int) -> None:
        rank, ranks = get_dist_info()
        self.samples = [sample for sample in range(len(dataset)) if sample // batch % ranks == rank]

    def __len__(self) -> int:
        return len(self.samples)

    def __iter__(self) -> Iterator[int]:
        return iter(self.samples)
