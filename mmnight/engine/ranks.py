"""The processes of one job: joining them, and dividing work among them. All of it also works with one."""

import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from statistics import fmean

import torch
from mmengine import dist

from mmnight.errors import ReportedByFirstRankError, Stopped, UserError


@contextmanager
def joined() -> Iterator[None]:
    """Join the other ranks if torchrun started several, and the caller has not joined them already."""
    if int(os.environ.get('WORLD_SIZE', 1)) == 1 or dist.is_distributed():
        yield
        return
    if torch.cuda.is_available():
        if (place := int(os.environ.get('LOCAL_RANK', 0))) >= (cards := torch.cuda.device_count()):
            raise UserError(f'This node has {cards} GPUs, and was given more ranks. Ask for {cards} or fewer.')
        torch.cuda.set_device(place)
    # Decisions and scores travel by gloo, so that they never wait for a GPU's queue.
    torch.distributed.init_process_group('cpu:gloo,cuda:nccl' if torch.cuda.is_available() else 'gloo')
    together = not torch.cuda.is_available()  # NCCL waits for the others, who may be stuck in a step
    try:
        yield
        dist.barrier()
        together = True
    finally:
        if together or isinstance(sys.exc_info()[1], Stopped):
            torch.distributed.destroy_process_group()
            time.sleep(0.2)  # gloo's threads need the GIL to end, and abort the process if Python is ending too


def on_first_rank[T](work: Callable[[], T]) -> T:
    """Do something once, such as reading or writing a run's folder. Every rank gets its result, or fails."""
    if not dist.is_main_process():
        dist.broadcast_object_list(results := [None])
        if results[0] is None:
            raise ReportedByFirstRankError('Rank 0 failed, and says why.')
        return results[0][0]
    try:
        result = work()
    except Exception:
        dist.broadcast_object_list([None])
        raise
    dist.broadcast_object_list([(result,)])
    return result


def own_share(batch: int, key: str) -> range:
    """This rank's places in a global batch. With more ranks than places, several take each: the mean is the same."""
    rank, ranks = dist.get_dist_info()
    if batch % ranks and ranks % batch:
        fitting = ', '.join(str(count) for count in range(1, batch + 1) if batch % count == 0)
        raise UserError(f'{key} is {batch} for the whole job, which {ranks} ranks cannot share. These can: {fitting}.')
    first = rank * batch // ranks
    return range(first, first + max(1, batch // ranks))


def mean_of(parts: list[Mapping[str, float]]) -> dict[str, float]:
    """Each name's mean over the parts that have it."""
    names = dict.fromkeys(name for part in parts for name in part)
    return {name: fmean(part[name] for part in parts if name in part) for name in names}


def mean_over_ranks(values: Mapping[str, float]) -> dict[str, float]:
    return mean_of(dist.all_gather_object(values))
