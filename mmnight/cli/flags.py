"""The flags that several commands share."""

import ast
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import suppress
from typing import Any


def add_config_and_data(parser: ArgumentParser) -> None:
    parser.add_argument('config', metavar='CONFIG', help="a config file, or a shipped config's name, such as night_bdd")
    add_data(parser)
    parser.add_argument('--model', metavar='MMDET_CONFIG', help="the checkpoint's own config, if the detector is yours")


def add_data(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add('--source', metavar='PATH', help='a BDD100K, IDD, VOC, COCO or YOLO data set (default: data/bdd100k)')
    add(
        '--target',
        dest='targets',
        action='append',
        default=[],
        metavar='[NAME=]PATH',
        help="a data set or a folder of images or videos (default: the source's night frames, or data/IDD_Detection)",
    )
    add('--classes', metavar='FILE', help="a YAML map that merges, renames and drops the last target's classes")
    add('--preset', metavar='cpu|smoke', help='scale down: to two cores, or to a check that takes seconds')
    add('--cfg-options', nargs='+', action='extend', type=_option, default=[], metavar='K=V', help='set config keys')


def config_and_data(args: Namespace) -> dict[str, Any]:
    """Those flags, as keyword arguments of `mmnight.apis`."""
    return dict(data(args), config=args.config, model=args.model)


def data(args: Namespace) -> dict[str, Any]:
    named = {name: getattr(args, name) for name in ('source', 'targets', 'classes', 'preset')}
    return dict(named, cfg_options=dict(args.cfg_options))


def data_as_words(args: Namespace) -> list[str]:
    """The flags of `add_data`, for another command line."""
    words = [f'--{name}={value}' for name in ('source', 'classes', 'preset') if (value := getattr(args, name))]
    words += [f'--target={target}' for target in args.targets]
    return words + [f'--cfg-options={key}={value!r}' for key, value in args.cfg_options]


def add_moved_data(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add('--source', metavar='PATH', help="the source's data set, if it has moved")
    add('--target', dest='targets', action='append', default=[], metavar='[NAME=]PATH', help='the same for a target')


def add_target_val(parser: ArgumentParser) -> None:
    parser.add_argument('--target-val', metavar='PATH', help="labels for the last target's held-out frames")


def add_precision(parser: ArgumentParser) -> None:
    parser.add_argument('--precision', choices=('auto', 'fp32', 'bf16', 'fp16'), help='default: auto')


def add_run_flags(parser: ArgumentParser, work_dir_help: str) -> None:
    add = parser.add_argument
    add('--work-dir', metavar='DIR', help=work_dir_help)
    add_target_val(parser)
    add_precision(parser)
    add('--amp', dest='precision', action='store_const', const='auto', help='the same as --precision auto')
    add('--launcher', choices=('none', 'pytorch'), help='has no effect: ranks that torchrun starts find each other')


def add_release_and_json(parser: ArgumentParser) -> None:
    parser.add_argument('--release', choices=('2018', 'det_20'), help='which labels, where a folder holds both')
    parser.add_argument('--json', action='store_true', help='print JSON')


def _option(argument: str) -> tuple[str, Any]:
    key, equals, value = argument.partition('=')
    if not (key and equals):
        raise ArgumentTypeError(f"'{argument}' is not KEY=VALUE")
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
