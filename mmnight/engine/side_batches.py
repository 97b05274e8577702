"""Loading what a method needs beside the labelled batches, as exactly as those."""

from collections.abc import Generator, Iterable
from typing import Any

import torch
from mmengine.runner import Runner
from torch.utils.data import DataLoader

from mmnight.datasets.sampler import Draw, PositionSampler, derive_seed
from mmnight.engine.ranks import own_share
from mmnight.engine.stopping import outlasting_signals

Batches = Generator[list[Any], None, None]


def side_batches(runner: Runner, dataset: Any, batch: int, stream: int, step: int) -> Batches:
    """This rank's share of each global batch, from that step on. `stream` sets its random numbers apart."""
    share = own_share(batch, 'The batch')
    sampler = side_sampler(runner, dataset, stream, batch, share)
    sampler.skip(step)
    return loaded(runner, dataset, sampler, len(share))


def side_sampler(
    runner: Runner, dataset: Any, stream: int, batch: int = 1, share: range | None = None
) -> PositionSampler:
    return PositionSampler(dataset, derive_seed(runner.seed, stream), batch, share)


def loaded(runner: Runner, dataset: Any, draws: Iterable[Draw], batch: int) -> Batches:
    # Its own generator, since starting a loader would otherwise draw from torch's.
    settings = dict(num_workers=runner.train_dataloader.num_workers, collate_fn=list, generator=torch.Generator())
    return outlasting_signals(DataLoader(dataset, batch, sampler=draws, **settings))
