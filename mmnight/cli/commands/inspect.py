"""Show what a data set holds, and what is wrong with it."""

import json
from argparse import ArgumentParser, Namespace

from mmnight import apis
from mmnight.cli.flags import add_release_and_json
from mmnight.cli.inspection import print_inspection


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('path', metavar='PATH', help='a data set, one label file, or a folder of images or videos')
    add_release_and_json(parser)


def run(args: Namespace) -> None:
    report = apis.inspect(args.path, release=args.release)
    if args.json:
        print(json.dumps(report, indent=2))
    else:
        print_inspection(report)
