"""Train a config and what it starts from, then score every domain."""

from argparse import ArgumentParser, Namespace

from mmnight import apis
from mmnight.cli.flags import add_config_and_data, add_run_flags, config_and_data
from mmnight.cli.tables import print_scores


def add_arguments(parser: ArgumentParser) -> None:
    add_config_and_data(parser)
    add_run_flags(parser, 'default: work_dirs/<config>[-<preset>][-seed<N>]')
    add = parser.add_argument
    add('--from', dest='from_checkpoint', metavar='CHECKPOINT', help="start from these weights, not the parent run's")
    add('--resume', action='store_true', help='continue an unfinished or lengthened run; accept a finished one')
    add('--dry-run', action='store_true', help='check everything, fetch weights and print the chain of runs')
    add('--iters', type=int, metavar='N', help='scale the whole schedule to N iterations, with its warm-ups and decay')
    add('--seed', type=int, metavar='N', help='default: 0')
    add('--accumulate', type=int, metavar='N', help='put each batch through in N parts, to fit a small GPU')
    add('--auto-scale-lr', action='store_true', help="scale the detector's rate with its batch size")


def run(args: Namespace) -> None:
    if args.auto_scale_lr:
        args.cfg_options.append(('auto_scale_lr.enable', True))
    own = ('target_val', 'work_dir', 'precision', 'from_checkpoint', 'resume', 'dry_run', 'iters', 'seed', 'accumulate')
    result = apis.train(**config_and_data(args), **{name: getattr(args, name) for name in own})
    if args.dry_run or result.metrics is None:
        print('Everything checks out. Nothing was trained.')
    else:
        print_scores(result.metrics)
        print(f'Weights, scores and predictions are in {result.work_dir}')
