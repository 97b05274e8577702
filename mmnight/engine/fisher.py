"""Estimating the Fisher information of a detector's loss, without changing the detector."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from mmengine.dataset import pseudo_collate
from mmengine.logging import print_log
from torch import Tensor, nn

from mmnight.datasets.sampler import PositionSampler, seeded
from mmnight.methods.ewc import diagonal_fisher

_SECONDS_BETWEEN_LOGS = 15


def estimate_fisher(
    detector: nn.Module, parameters: Sequence[Tensor], dataset: Any, images: int, seed: int
) -> list[Tensor]:
    """F over `images` training samples, one at a time, in fp32, with normalisation layers in eval mode."""
    with _left_as_found(detector):
        detector.eval()
        return diagonal_fisher(_losses(detector, dataset, images, seed), parameters)


def _losses(detector: Any, dataset: Any, images: int, seed: int) -> Iterator[Tensor]:
    report = _progress(images)
    for done, draw in enumerate(itertools.islice(PositionSampler(dataset, seed), images), start=1):
        torch.manual_seed(draw.seed)  # two-stage detectors sample their RoIs
        with seeded(draw.seed):
            batch = detector.data_preprocessor(pseudo_collate([dataset[draw.sample]]), training=True)
        yield detector.parse_losses(detector(**batch, mode='loss'))[0]
        report(done)


@contextmanager
def _left_as_found(detector: nn.Module) -> Iterator[None]:
    """Restore each module's mode, torch's generator, and any buffer in which a loss keeps a running count."""
    modes = {module: module.training for module in detector.modules()}
    buffers = {name: buffer.clone() for name, buffer in detector.named_buffers()}
    try:
        with torch.random.fork_rng():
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
