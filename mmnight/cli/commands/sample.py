"""Write held-out frames worth labelling, with draft boxes."""

from argparse import ArgumentParser, Namespace

from mmnight import apis
from mmnight.cli.flags import add_moved_data
from mmnight.quoting import path_argument, shell_command


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add('run_dir', metavar='RUN_DIR', help='a finished run whose target has no labels')
    add('--out', required=True, metavar='DIR', help='a new or empty folder')
    add('--count', type=int, default=200, metavar='N', help='default: %(default)s')
    add_moved_data(parser)


def run(args: Namespace) -> None:
    done = apis.sample(args.run_dir, args.out, count=args.count, source=args.source, targets=args.targets)
    moved = [*([f'--source={args.source}'] if args.source else []), *(f'--target={target}' for target in args.targets)]
    command = ['mmnight', 'report', path_argument(args.run_dir), '--target-val', path_argument(args.out), *moved]
    print(
        f'{done.frames} frames and {done.boxes} draft boxes are in {done.drafts.parent}\n'
        f'Correct all of {done.drafts.name} in a labelling tool, and save it beside that file as val.json. Then run\n'
        f'  {shell_command(command)}'
    )
