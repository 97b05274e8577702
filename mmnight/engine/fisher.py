"""Estimating the Fisher information of a detector's loss, without changing the detector."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import torch
from mmengine import dist
from mmengine.dataset import pseudo_collate
from mmengine.logging import print_log
from torch import Tensor, nn

from mmnight.datasets.sampler import Draw, PositionSampler, seeded
from mmnight.methods.ewc import diagonal_fisher
from mmnight.upstream.collectives import alone

_SECONDS_BETWEEN_LOGS = 15


def estimate_fisher(
    detector: nn.Module, parameters: Sequence[Tensor], dataset: Any, images: int, seed: int
) -> list[Tensor]:
    """F over `images` training samples, one at a time, in fp32, with normalisation layers in eval mode.

    The ranks share the samples. Each loss is normalised by its own image's boxes, never by another rank's.
    """
    rank, ranks = dist.get_dist_info()
    draws = list(itertools.islice(PositionSampler(dataset, seed), rank, images, ranks))
    with _left_as_found(detector), alone():
        detector.eval()
        fisher = diagonal_fisher(_losses(detector, dataset, draws), parameters, images)
    dist.all_reduce_params(fisher)
    return fisher


def _losses(detector: Any, dataset: Any, draws: Sequence[Draw]) -> Iterator[Tensor]:
    report = _progress(len(draws))
    for done, draw in enumerate(draws, start=1):
        torch.manual_seed(draw.seed)  # two-stage detectors sample their RoIs
        with seeded(draw.seed):
            batch = detector.data_preprocessor(pseudo_collate([dataset[draw.sample]]), training=True)
        yield detector.parse_losses(detector(**batch, mode='loss'))[0]
        report(done)


def forked_generators() -> AbstractContextManager[None]:
    """Put torch's generators back afterwards. Left to itself, torch would start CUDA on every card for that."""
    return torch.random.fork_rng([torch.cuda.current_device()] if torch.cuda.is_available() else [])


@contextmanager
def _left_as_found(detector: nn.Module) -> Iterator[None]:
    """Restore each module's mode, torch's generator, and any buffer in which a loss keeps a running count."""
    modes = {module: module.training for module in detector.modules()}
    buffers = {name: buffer.clone() for name, buffer in detector.named_buffers()}
    try:
        with forked_generators():
            yield
    finally:
        for module, training in modes.items():
            module.training = training
        for name, buffer in detector.named_buffers():
            buffer.copy_(buffers[name])


def _progress(total: int) -> Callable[[int], None]:
    start = last = time.monotonic()

    def report(done: int) -> None:
        nonlocal last
        if (now := time.monotonic()) - last > _SECONDS_BETWEEN_LOGS or done == total:
            last = now
            print_log(f'Fisher [{done}/{total}]  eta: {(now - start) / done * (total - done):.0f} s', 'current')

    return report
