"""List the shipped configs, with a line on each."""

from argparse import ArgumentParser, Namespace

from mmnight import apis


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = 'Any of these names can be the CONFIG of train, test and preview.'


def run(args: Namespace) -> None:
    configs = apis.configs()
    width = max(map(len, configs))
    for name, summary in configs.items():
        print(f'{name:{width}}  {summary}')
