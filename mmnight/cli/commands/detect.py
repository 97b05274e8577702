"""Detect in images, folders and video."""

import signal
import sys
from argparse import ArgumentParser, Namespace

from mmnight import apis
from mmnight.cli.flags import add_precision
from mmnight.errors import Stopped


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add('checkpoint', metavar='CHECKPOINT', help="a run's model.pth")
    add('inputs', metavar='INPUT', nargs='+', help='an image, a video, or a folder of them')
    add('--domain', metavar='NAME', help='whose detector to use, if the checkpoint has several (default: route)')
    add('--out', metavar='DIR', help='a new or empty folder (default: a new work_dirs/detect)')
    add('--stride', type=int, default=1, metavar='N', help='take every Nth frame of a video')
    add('--min-score', type=float, metavar='S', help='default: save all that test scores, and draw from 0.3')
    add('--no-draw', dest='draw', action='store_false', help='write only the JSON')
    add('--batch-size', type=int, metavar='N', help='default: as the model was scored')
    add_precision(parser)


def run(args: Namespace) -> int:
    own = ('checkpoint', 'inputs', 'domain', 'out', 'stride', 'min_score', 'draw', 'batch_size', 'precision')
    try:
        done = apis.detect(**{name: getattr(args, name) for name in own})
    except KeyboardInterrupt as stop:
        print('\nmmnight: interrupted. The results so far are kept.', file=sys.stderr)
        return 128 + (stop.signal if isinstance(stop, Stopped) else signal.SIGINT)
    print(f'Frames: {done.frames:,}. Boxes: {done.boxes:,}. The results are in {done.out}')
    if args.domain is None and any(done.domains):
        print('Routed to', ', '.join(f'{name}: {count:,}' for name, count in done.domains.most_common()))
    if done.unreadable:
        print(f'mmnight: error: {len(done.unreadable)} of the files, named above, could not be read.', file=sys.stderr)
    return 1 if done.unreadable else 0
