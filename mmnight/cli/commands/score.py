"""Score COCO or Scalabel predictions against labels."""

import json
from argparse import ArgumentParser, Namespace

from mmnight import apis
from mmnight.cli.flags import add_release_and_json
from mmnight.cli.tables import print_scores


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add('labels', metavar='LABELS', help='a data set, or one label file')
    add('predictions', metavar='PREDICTIONS', help='a JSON file')
    add('--split', choices=('train', 'val', 'test'), help='default: val')
    add('--domain', metavar='NAME', help="BDD100K's day, night or night_dusk; IDD's non_hq or a camera (default: all)")
    add('--classes', metavar='FILE', help="a YAML map that merges, renames and drops the labels' classes")
    add_release_and_json(parser)


def run(args: Namespace) -> None:
    scores = apis.score(
        args.labels, args.predictions, split=args.split, domain=args.domain, classes=args.classes, release=args.release
    )
    if args.json:
        print(json.dumps(scores, indent=2))
    else:
        print_scores({args.domain or 'all': scores})
