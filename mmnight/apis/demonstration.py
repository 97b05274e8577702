"""`mmnight demo`."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmnight.apis.reporting import Report, report
from mmnight.apis.training import train
from mmnight.config.files import shipped_configs
from mmnight.datasets.domains import BddFilter, Domain
from mmnight.datasets.images import Pixels, read_image
from mmnight.datasets.synthetic import write_scenes
from mmnight.evaluation.predictions import read_predictions
from mmnight.visualization.drawing import contact_sheet, draw_detections
from mmnight.visualization.files import save_picture

_SCENES = {'train': (500, 100), 'val': (100, 100)}  # by day, by night
_SCENES_SHOWN, _LEAST_SCORE_SHOWN = 3, 0.4
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Demo:
    before: dict[str, Any]  # the burn-in's metrics.json
    after: dict[str, Any]
    picture: Path
    report: Report


def demo(work_dir: str | Path = 'work_dirs/demo') -> Demo:
    """Draw synthetic road scenes, train `cl_ewc_2w_bdd` on them with a tiny detector, and report on it.

    Run again, it reuses whatever is finished.
    """
    home = Path(work_dir).expanduser()
    scenes, configs = home / 'scenes', shipped_configs()
    log.info('Drawing synthetic road scenes in %s', scenes)
    write_scenes(scenes, _SCENES)
    before, after = (
        train(configs[config], source=scenes, preset='demo', work_dir=home / name, resume=True)
        for config, name in (('day_only_bdd', 'before'), ('cl_ewc_2w_bdd', 'after'))
    )
    rows = [
        (f'{domain}, {run.work_dir.name} (synthetic scenes)', _detections(scenes, domain, run.work_dir))
        for domain, run in (('day', after), ('night', before), ('night', after))
    ]
    picture = home / 'detections.png'
    save_picture(picture, contact_sheet(rows))
    written = report([before.work_dir, after.work_dir], out=home / 'report.html', source=scenes)
    return Demo(before.metrics or {}, after.metrics or {}, picture, written)


def _detections(scenes: Path, domain: str, run: Path) -> list[Pixels]:
    frames = Domain(str(scenes), domain, 'val', bdd=BddFilter(timeofday=domain)).frames()
    found = read_predictions(run / 'predictions' / f'{domain}.json', frames)
    pictures = []
    for image in range(_SCENES_SHOWN):
        own, pixels = found.take(found.owners == image), read_image(str(frames.paths[image]))
        pictures.append(draw_detections(pixels, own.boxes, own.labels, own.scores, frames.classes, _LEAST_SCORE_SHOWN))
    return pictures
