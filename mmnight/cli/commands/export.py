"""Export a detector to ONNX, and check the file against PyTorch."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace

from mmnight import apis


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add('checkpoint', metavar='CHECKPOINT', help="a run's model.pth")
    add('--out', required=True, metavar='FILE.onnx', help='a new file')
    add('--domain', metavar='NAME', help='whose detector to export, if the checkpoint has several')
    add('--router', action='store_true', help='export what chooses between the domains, in place of a detector')
    add('--shape', type=_shape, metavar='WIDTHxHEIGHT', help='take frames of this one size (default: any)')
    add('--no-nms', dest='nms', action='store_false', help='return the boxes before the threshold and the last NMS')
    add('--min-score', type=float, metavar='S', help='default: as the model was scored')
    add('--check-on', nargs='+', default=[], metavar='IMAGE', help='check on these frames (default: drawn scenes)')


def run(args: Namespace) -> None:
    own = ('checkpoint', 'out', 'domain', 'router', 'shape', 'nms', 'min_score', 'check_on')
    done = apis.export(**{name: getattr(args, name) for name in own})
    if check := done.agreement:
        print(
            f'ONNX Runtime and PyTorch agree on {check.matched} of {check.boxes} boxes, '
            f'to within {check.pixels:.2g} pixels and {check.score:.2g} in score.'
        )
    print(f'The model is in {done.path}')


def _shape(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r'(\d+)x(\d+)', text)):
        raise ArgumentTypeError(f"'{text}' is not a size such as 1280x720")
    return int(match[1]), int(match[2])
