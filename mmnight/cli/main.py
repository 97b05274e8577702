"""Runs one command, and turns a user's mistake into one message."""

import io
import logging
import os
import signal
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import nullcontext, redirect_stdout
from typing import NoReturn

from mmnight import __version__
from mmnight.cli.commands import COMMANDS
from mmnight.errors import ReportedByFirstRankError, Stopped, UserError
from mmnight.quoting import printable
from mmnight.terminal import make_logs_printable, printable_streams


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(message))


def build_parser() -> ArgumentParser:
    parser = _Parser(
        prog='mmnight', description='Make a detector work in a new driving domain without forgetting the old one.'
    )
    parser.add_argument('--version', action='version', version=f'mmnight {__version__}')
    parsers = parser.add_subparsers(required=True, metavar='COMMAND')
    for command in COMMANDS:
        own = parsers.add_parser(command.__name__.rpartition('.')[2], help=command.__doc__, description=command.__doc__)
        command.add_arguments(own)
        own.set_defaults(run=command.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors='backslashreplace')  # a class name may not fit the terminal's encoding
    make_logs_printable()
    with printable_streams():
        return _run(args)


def _run(args: Namespace) -> int:
    first_rank = os.environ.get('RANK', '0') == '0' or os.environ.get('WORLD_SIZE', '1') == '1'
    logger, handler = logging.getLogger('mmnight'), logging.StreamHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO if first_rank else logging.WARNING)
    logging.raiseExceptions = False  # on a full disk, each line of the log would print a traceback
    try:
        with nullcontext() if first_rank else redirect_stdout(io.StringIO()):
            return args.run(args) or 0
    except ReportedByFirstRankError:
        return 1
    except (UserError, OSError) as error:
        print(f'mmnight: error: {error}', file=sys.stderr)
        return 1
    except Stopped as stop:
        logger.info('mmnight: saved and stopped. The same command goes on with --resume.')
        return 128 + stop.signal
    except KeyboardInterrupt:
        logger.info('\nmmnight: interrupted.')
        return 128 + signal.SIGINT
    finally:
        logger.removeHandler(handler)
