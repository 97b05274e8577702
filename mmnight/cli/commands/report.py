"""Compare finished runs, with intervals, in the terminal and as an HTML page."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace

from mmnight import apis
from mmnight.cli.findings import print_findings
from mmnight.cli.flags import add_moved_data, add_target_val

_DROP_NOT_RULED_OUT = 3  # 1 is an error, and 2 a wrong flag


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add('runs', nargs='+', metavar='RUN_DIR', help='the first is the baseline; one alone meets its starting weights')
    add('--out', metavar='FILE.html', default='report.html', help='Markdown goes beside it (default: %(default)s)')
    add(
        '--max-drop',
        action='append',
        type=_limit,
        default=[],
        metavar='NAME=POINTS',
        help=f'exit with {_DROP_NOT_RULED_OUT} unless the interval rules out a larger loss of AP on that domain',
    )
    add_moved_data(parser)
    add_target_val(parser)


def run(args: Namespace) -> int:
    strictest = dict(sorted(args.max_drop, key=lambda limit: -limit[1]))
    own = ('runs', 'out', 'source', 'targets', 'target_val')
    report = apis.report(**{name: getattr(args, name) for name in own}, max_drop=strictest)
    print_findings(report.findings)
    print(f'The report is in {report.html}, and these tables are in {report.markdown}')
    return 0 if report.findings.passed else _DROP_NOT_RULED_OUT


def _limit(argument: str) -> tuple[str, float]:
    try:
        name, points = argument.rsplit('=', 1)
        return name, float(points)
    except ValueError:
        raise ArgumentTypeError(f"'{argument}' is not NAME=POINTS, such as day=0.5") from None
