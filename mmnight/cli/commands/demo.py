"""Train and score on drawn scenes, with no data and no download."""

from argparse import ArgumentParser, Namespace

from mmnight import apis
from mmnight.cli.findings import print_findings

_NEXT_STEPS = """\
These scenes are synthetic, so the scores say nothing about real roads. For real data, download BDD100K and run
  mmnight inspect data/bdd100k
  mmnight train night_bdd --source data/bdd100k --preset cpu    # on a GPU, leave out the preset"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('--work-dir', metavar='DIR', default='work_dirs/demo', help='default: %(default)s')


def run(args: Namespace) -> None:
    demo = apis.demo(args.work_dir)
    print('\nbefore: burn-in on day labels. after: contrastive learning with EWC.')
    print_findings(demo.report.findings)
    print(f'\nThe detections are drawn in {demo.picture}\nThe report is in {demo.report.html}\n\n{_NEXT_STEPS}')
