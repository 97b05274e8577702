"""Runs one command, and turns a user's mistake into one message."""

import argparse
import io
import json
import logging
import sys
from collections.abc import Sequence
from typing import Any

from mmnight import apis
from mmnight.cli.arguments import build_parser
from mmnight.cli.tables import print_inspection, print_scores, print_table
from mmnight.errors import UserError

_NEXT_STEPS = """\
These scenes are synthetic, so the scores say nothing about real roads. For real data, download BDD100K and run
  mmnight inspect data/bdd100k
  mmnight train cl_ewc_2w_bdd --source data/bdd100k --preset cpu    # on a GPU, leave out the preset"""


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors='backslashreplace')  # a class name may not fit the terminal's encoding
    logger, handler = logging.getLogger('mmnight'), logging.StreamHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        _COMMANDS[args.command](args)
    except (UserError, OSError) as error:
        print(f'mmnight: error: {error}', file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print('\nmmnight: interrupted. Training goes on from its last checkpoint with --resume.', file=sys.stderr)
        return 130
    finally:
        logger.removeHandler(handler)
    return 0


def _demo(args: argparse.Namespace) -> None:
    demo = apis.demo(args.work_dir)
    columns = [(domain, key) for domain in demo.after for key in ('AP', 'AP50')]
    stages = {'before: burn-in on day labels': demo.before, 'after: contrastive learning, EWC': demo.after}
    print_table(
        ['', *(f'{domain} {key}' for domain, key in columns)],
        [[stage, *(metrics[domain][key] for domain, key in columns)] for stage, metrics in stages.items()],
    )
    print(f'The detections are drawn in {demo.picture}\n\n{_NEXT_STEPS}')


def _train(args: argparse.Namespace) -> None:
    shared = _shared(args)
    if args.auto_scale_lr:
        shared['cfg_options']['auto_scale_lr.enable'] = True
    own = {name: getattr(args, name) for name in ('from_checkpoint', 'resume', 'dry_run', 'seed')}
    result = apis.train(args.config, **shared, **own)
    if args.dry_run or result.metrics is None:
        print('Everything checks out. Nothing was trained.')
    else:
        print_scores(result.metrics)
        print(f'Weights, scores and predictions are in {result.work_dir}')


def _test(args: argparse.Namespace) -> None:
    result = apis.test(args.config, args.checkpoint, out=args.out, **_shared(args))
    print_scores(result.metrics or {})
    print(f'Scores and predictions are in {result.work_dir}')


def _score(args: argparse.Namespace) -> None:
    scores = apis.score(
        args.labels, args.predictions, split=args.split, domain=args.domain, classes=args.classes, release=args.release
    )
    if args.json:
        print(json.dumps(scores, indent=2))
    else:
        print_scores({args.domain or 'all': scores})


def _inspect(args: argparse.Namespace) -> None:
    report = apis.inspect(args.path, release=args.release)
    if args.json:
        print(json.dumps(report, indent=2))
    else:
        print_inspection(report)


def _shared(args: argparse.Namespace) -> dict[str, Any]:
    """The arguments that `train` and `test` have in common."""
    shared = {name: getattr(args, name) for name in ('source', 'targets', 'classes', 'preset', 'work_dir', 'precision')}
    return dict(shared, cfg_options=dict(args.cfg_options))


_COMMANDS = dict(demo=_demo, train=_train, test=_test, score=_score, inspect=_inspect)
