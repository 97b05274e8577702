"""Draw what a config feeds its model."""

from argparse import ArgumentParser, Namespace

from mmnight import apis
from mmnight.cli.flags import add_config_and_data, config_and_data


def add_arguments(parser: ArgumentParser) -> None:
    add_config_and_data(parser)
    add = parser.add_argument
    add('--from', dest='from_checkpoint', metavar='CHECKPOINT', help='take the classes from these starting weights')
    add('--out', metavar='FILE', help='a new picture (default: work_dirs/<config>[-<preset>]-preview.jpg)')
    add('--samples', type=int, default=4, metavar='N', help='default: %(default)s')
    add('--seed', type=int, metavar='N', help='another seed shows other samples')


def run(args: Namespace) -> None:
    own = ('from_checkpoint', 'out', 'samples', 'seed')
    picture = apis.preview(**config_and_data(args), **{name: getattr(args, name) for name in own})
    print(f'The training inputs are drawn in {picture}')
