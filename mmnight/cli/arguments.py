"""The command line."""

import argparse
import ast
from contextlib import suppress
from typing import Any

from mmnight import __version__


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog='mmnight', description='Make a detector work in a new driving domain without forgetting the old one.'
    )
    parser.add_argument('--version', action='version', version=f'mmnight {__version__}')
    commands = parser.add_subparsers(dest='command', required=True, metavar='COMMAND')
    for name, summary, add_arguments in (
        ('demo', 'train and score on drawn scenes, with no data and no download', _demo),
        ('train', 'train a config and what it starts from, then score every domain', _train),
        ('test', 'score a checkpoint on every domain of a config', _test),
        ('score', 'score COCO or Scalabel predictions against labels', _score),
        ('inspect', 'show what a data set holds, and what is wrong with it', _inspect),
    ):
        add_arguments(commands.add_parser(name, help=summary, description=f'{summary[0].upper()}{summary[1:]}.'))
    return parser


def _demo(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('--work-dir', metavar='DIR', default='work_dirs/demo', help='default: %(default)s')


def _train(parser: argparse.ArgumentParser) -> None:
    _config_and_data(parser, 'default: work_dirs/<config>[-<preset>][-seed<N>]')
    add = parser.add_argument
    add('--from', dest='from_checkpoint', metavar='CHECKPOINT', help="start from these weights, not the parent run's")
    add('--resume', action='store_true', help='continue an unfinished run; accept a finished one')
    add('--dry-run', action='store_true', help='check everything, fetch weights and print the chain of runs')
    add('--seed', type=int, metavar='N', help='default: 0')
    add('--auto-scale-lr', action='store_true', help="scale the detector's rate with its batch size")


def _test(parser: argparse.ArgumentParser) -> None:
    _config_and_data(parser, 'default: a new work_dirs/<config>[-<preset>]-test')
    parser.add_argument('checkpoint', metavar='CHECKPOINT', help="a run's model.pth, or an MMDetection checkpoint")
    parser.add_argument('--out', metavar='FILE.pkl', help="also save predictions for MMDetection's analysis tools")


def _score(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add('labels', metavar='LABELS', help='a data set, or one label file')
    add('predictions', metavar='PREDICTIONS', help='a JSON file')
    add('--split', choices=('train', 'val', 'test'), help='default: val')
    add('--domain', metavar='NAME', help="BDD100K's day, night or night_dusk; IDD's non_hq or a camera (default: all)")
    add('--classes', metavar='FILE', help="a YAML map that merges, renames and drops the labels' classes")
    _report(parser)


def _inspect(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('path', metavar='PATH', help='a data set, one label file, or a folder of images')
    _report(parser)


def _report(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('--release', choices=('2018', 'det_20'), help='which labels, where a folder holds both')
    parser.add_argument('--json', action='store_true', help='print JSON')


def _config_and_data(parser: argparse.ArgumentParser, work_dir_help: str) -> None:
    add = parser.add_argument
    add('config', metavar='CONFIG', help="a config file, or a shipped config's name, such as cl_ewc_2w_bdd")
    add('--source', metavar='PATH', help='a BDD100K, IDD, VOC, COCO or YOLO data set (default: data/bdd100k)')
    add(
        '--target',
        dest='targets',
        action='append',
        default=[],
        metavar='[NAME=]PATH',
        help="a data set or a folder of images (default: the source's night frames, or data/IDD_Detection)",
    )
    add('--classes', metavar='FILE', help="a YAML map that merges, renames and drops the last target's classes")
    add('--preset', metavar='cpu|smoke', help='scale down: to two cores, or to a check that takes seconds')
    add('--work-dir', metavar='DIR', help=work_dir_help)
    add('--precision', choices=('auto', 'fp32', 'bf16', 'fp16'), help='default: auto')
    add('--amp', dest='precision', action='store_const', const='auto', help='the same as --precision auto')
    add('--launcher', choices=('none',), default='none', help='mmnight runs in one process')
    add('--cfg-options', nargs='+', action='extend', type=_option, default=[], metavar='K=V', help='set config keys')


def _option(argument: str) -> tuple[str, Any]:
    key, equals, value = argument.partition('=')
    if not (key and equals):
        raise argparse.ArgumentTypeError(f"'{argument}' is not KEY=VALUE")
    return key, _value(value)


def _value(text: str) -> Any:
    """A Python literal, a list such as `a,b` or `[a,b]`, or else the text itself.

    MMEngine's own parser would drop the spaces from 'traffic light', and from paths.
    """
    with suppress(SyntaxError, ValueError):
        return ast.literal_eval(text.capitalize() if text.lower() in ('true', 'false') else text)
    bracketed = text[:1] + text[-1:] in ('[]', '()')
    if bracketed or (',' in text and '/' not in text):
        return [_value(item.strip()) for item in (text[1:-1] if bracketed else text).split(',')]
    return text
