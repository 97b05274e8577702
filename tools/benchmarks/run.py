"""Time mmnight and its baselines in turn, on this machine's GPU or else its CPU, and print the median speed-ups."""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

import fourier
import inference
import labels
import scoring
import torch
import training
from timing import OURS, Bench

from mmnight.cli.tables import print_table
from mmnight.datasets.synthetic import write_scenes
from mmnight.engine.precision import choose_precision
from mmnight.errors import UserError

# Each row's function, and its goal. The function gives each contender's seconds, the baseline's first.
ROWS = dict(
    fourier=(fourier.row, 25),
    yolof_train=(training.yolof, 3),
    cl_ewc_2w_train=(training.cl_ewc_2w, 3),
    faster_rcnn_train=(training.faster_rcnn, 2),
    head_only_train=(training.head_only, 3),
    inference=(inference.row, 2.5),
    scoring=(scoring.row, 10),
    labels=(labels.row, 3),
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--source', metavar='PATH', help='BDD100K, or part of it (default: drawn 720p scenes)')
    parser.add_argument('--only', nargs='+', choices=ROWS, default=list(ROWS), metavar='NAME', help=', '.join(ROWS))
    parser.add_argument('--json', action='store_true', help='print {name: speed-up}')
    args = parser.parse_args()

    times = {}
    for name in args.only:
        with tempfile.TemporaryDirectory() as folder:
            os.environ['MMNIGHT_CACHE'] = f'{folder}/cache'
            if args.source is None:
                write_scenes(Path(folder, 'scenes'), {'train': (32, 16), 'val': (2, 2)}, width=1280, height=720)
            times[name] = ROWS[name][0](Bench(args.source or f'{folder}/scenes', Path(folder)))
        print(name, *(f'{who}: {seconds:.3f} s' for who, seconds in times[name].items()), sep='  ', file=sys.stderr)

    if args.json:
        print(json.dumps({name: next(iter(row.values())) / row[OURS] for name, row in times.items()}))
        return
    device = torch.cuda.get_device_name() if torch.cuda.is_available() else f'CPU, {torch.get_num_threads()} threads'
    print(f'{device}; mmnight in {choose_precision("auto")}')
    print_table(
        ['', 'speed-up', 'goal', 'both in fp32', 'against --amp'],
        [[name, *_ratios(row, ROWS[name][1])] for name, row in times.items()],
    )


def _ratios(row: dict[str, float], goal: float) -> list[str | None]:
    def ratio(slow: float | None, fast: float | None) -> str | None:
        return f'{slow / fast:.2f}x' if slow and fast else None

    baseline = next(iter(row.values()))
    equal, amp = ratio(baseline, row.get(f'{OURS} fp32')), ratio(row.get('stock amp'), row[OURS])
    return [ratio(baseline, row[OURS]), f'{goal}x', equal, amp]


if __name__ == '__main__':
    try:
        main()
    except UserError as error:
        sys.exit(f'error: {error}')
