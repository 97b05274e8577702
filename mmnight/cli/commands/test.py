"""Score a checkpoint on every domain of a config."""

from argparse import ArgumentParser, Namespace

from mmnight import apis
from mmnight.cli.flags import add_config_and_data, add_run_flags, config_and_data
from mmnight.cli.tables import print_scores


def add_arguments(parser: ArgumentParser) -> None:
    add_config_and_data(parser)
    add_run_flags(parser, 'default: a new work_dirs/<config>[-<preset>]-test')
    parser.add_argument('checkpoint', metavar='CHECKPOINT', help="a run's model.pth, or an MMDetection checkpoint")
    parser.add_argument('--out', metavar='FILE.pkl', help="also save predictions for MMDetection's analysis tools")
    parser.add_argument('--show-dir', metavar='DIR', help='also draw the labels and detections of each frame')


def run(args: Namespace) -> None:
    own = ('checkpoint', 'target_val', 'work_dir', 'precision', 'out', 'show_dir')
    result = apis.test(**config_and_data(args), **{name: getattr(args, name) for name in own})
    print_scores(result.metrics or {})
    print(f'Scores and predictions are in {result.work_dir}')
