"""How long two loader workers take to give their first batch, and their own memory, for each way to start them."""

import argparse
import multiprocessing
import re
import time
from pathlib import Path

from mmengine.registry import init_default_scope
from torch.utils.data import DataLoader

from mmnight.config.flags import Flags
from mmnight.config.recipe import Recipe
from mmnight.datasets.readers.bdd import DAY_NIGHT_CLASSES
from mmnight.plugin import DomainDataset


def private_megabytes(pid: int | None) -> float:
    """What a process shares with no other."""
    sizes = re.findall(r'Private_\w+: +(\d+) kB', Path(f'/proc/{pid}/smaps_rollup').read_text())
    return sum(map(int, sizes)) / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--source', required=True, help='BDD100K')
    recipe = Recipe.load('day_only_bdd', Flags(source=parser.parse_args().source, preset='cpu'))
    settings = recipe.resolve({'day': DAY_NIGHT_CLASSES})['train_dataloader']['dataset']
    init_default_scope('mmdet')
    dataset = DomainDataset(settings['domains'], settings['metainfo'], settings['pipeline'])
    for method in ('fork', 'forkserver', 'spawn'):
        start = time.perf_counter()
        batches = iter(DataLoader(dataset, 4, collate_fn=list, num_workers=2, multiprocessing_context=method))
        next(batches)
        seconds = time.perf_counter() - start
        for _ in range(20):
            next(batches)
        memory = max(private_megabytes(worker.pid) for worker in multiprocessing.active_children())
        print(f'{method}: {seconds:.2f} s, {memory:.0f} MB a worker')
        del batches


if __name__ == '__main__':
    main()
