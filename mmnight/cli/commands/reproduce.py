"""Train what a table of results still lacks, and print the table as Markdown."""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout

from mmnight import apis
from mmnight.cli.flags import add_data, add_precision, data, data_as_words
from mmnight.quoting import path_argument, shell_command


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add('table', metavar='TABLE', help='night, country, recipe, 2pcnet, or a YAML file')
    add_data(parser)
    add_precision(parser)
    add('--work-dir', metavar='DIR', default='work_dirs', help='the folder of all the runs (default: %(default)s)')
    add('--rides', choices=('even', 'odd'), help='score a BDD100K target on that half of its rides')
    add('--plot', metavar='FILE.svg', help="also plot each row's target score against its loss on the source")
    add = parser.add_mutually_exclusive_group().add_argument
    add('--jobs', action='store_true', help='print a command for each unfinished run; they may run in any order')
    add('--no-train', dest='train', action='store_false', help='tabulate the runs that are finished')


def run(args: Namespace) -> None:
    own = {name: getattr(args, name) for name in ('table', 'precision', 'work_dir', 'rides', 'plot', 'train')}
    with redirect_stdout(sys.stderr):  # MMEngine logs to the standard output
        found = apis.reproduce(**data(args), **own, dry_run=args.jobs)
    if found.markdown:
        print(found.markdown)
    shared = [*data_as_words(args), *([f'--precision={args.precision}'] if args.precision else [])]
    for job in found.jobs:
        seed = [f'--seed={job.seed}'] if job.seed else []
        flags = [*seed, f'--work-dir={job.work_dir}', '--resume', *shared]
        print(shell_command(['mmnight', 'train', path_argument(job.config), *flags]))
