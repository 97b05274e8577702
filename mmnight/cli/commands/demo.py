"""Train and score on drawn scenes, with no data and no download."""

from argparse import ArgumentParser, Namespace

from mmnight import apis
from mmnight.cli.tables import print_table

_NEXT_STEPS = """\
These scenes are synthetic, so the scores say nothing about real roads. For real data, download BDD100K and run
  mmnight inspect data/bdd100k
  mmnight train cl_ewc_2w_bdd --source data/bdd100k --preset cpu    # on a GPU, leave out the preset"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('--work-dir', metavar='DIR', default='work_dirs/demo', help='default: %(default)s')


def run(args: Namespace) -> None:
    demo = apis.demo(args.work_dir)
    columns = [(domain, key) for domain in demo.after for key in ('AP', 'AP50')]
    stages = {'before: burn-in on day labels': demo.before, 'after: contrastive learning, EWC': demo.after}
    print_table(
        ['', *(f'{domain} {key}' for domain, key in columns)],
        [[stage, *(metrics[domain][key] for domain, key in columns)] for stage, metrics in stages.items()],
    )
    print(f'The detections are drawn in {demo.picture}\n\n{_NEXT_STEPS}')
