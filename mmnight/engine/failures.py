"""What can end a run once it has started, and what the user can do about each."""

import errno
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor

from mmnight.errors import UserError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_INTACT = 'Earlier checkpoints are intact.'
# Torch reports these as a bare RuntimeError.
_ADVICE = {
    r"out of memory|can't allocate memory|ALLOC_FAILED": (
        'Out of memory. {intact} To train on the same batch in smaller parts, add --resume --accumulate 2, or more. '
        'If it was scoring, lower val_dataloader.batch_size.'
    ),
    r'DataLoader worker .*(Killed|Bus error|exited unexpectedly)|shared memory': (
        'A loader worker died, most likely for want of memory or of room in /dev/shm. {intact} Give the job more, '
        'or add --resume --cfg-options train_dataloader.num_workers=1 val_dataloader.num_workers=1.'
    ),
    r'Connection (closed|reset) by peer': 'Another rank has stopped, and its message says why. {intact}',
}


def require_finite(tensors: Mapping[str, Tensor], iteration: int, rate_key: str = 'optim_wrapper') -> None:
    """Stop a diverged run before it replaces a good checkpoint. `rate_key`'s optimiser moved these tensors."""
    for name, tensor in tensors.items():
        if not tensor.isfinite().all():
            raise UserError(
                f'Training diverged: {name} is not finite at iteration {iteration}. {_INTACT} '
                f'Lower {rate_key}.optimizer.lr, lengthen schedule.warmup, or try --precision fp32.'
            )


class CollapseWatch:
    """Stops contrastive learning once it maps every image to one point, where its loss is lowest and useless."""

    LEAST_SPREAD, PATIENCE = 0.01, 20  # a healthy spread is over 0.3

    def __init__(self) -> None:
        self.steps = 0

    def check(self, spread: float, iteration: int) -> None:
        self.steps = self.steps + 1 if spread < self.LEAST_SPREAD else 0
        if self.steps == self.PATIENCE:
            raise UserError(
                f'The embeddings have collapsed: their spread has been under {self.LEAST_SPREAD} for {self.steps} '
                f'steps, at iteration {iteration}. Lower contrastive.optimizer.lr or its weight_decay, raise '
                'contrastive.key_momentum, and check that the training images differ.'
            )


@contextmanager
def explained(work_dir: Path) -> Iterator[None]:
    """Turn a lack of memory or disk, or the loss of a rank, into advice."""
    try:
        yield
    except (OSError, MemoryError, RuntimeError) as error:
        text = 'out of memory' if isinstance(error, MemoryError | torch.OutOfMemoryError) else str(error)
        for pattern, advice in _ADVICE.items():
            if re.search(pattern, text):
                raise UserError(advice.format(intact=_INTACT)) from error
        for cause in (error, error.__context__):  # torch.save raises another error on top
            if isinstance(cause, OSError) and cause.errno in _NO_ROOM:
                raise UserError(
                    f'There is no room left in {work_dir} ({cause.strerror}). {_INTACT} '
                    'Free some, or move the folder, and go on with --resume.'
                ) from error
        raise
