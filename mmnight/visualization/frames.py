"""Every scored frame of a domain, with its detections."""

import os
from pathlib import Path

import numpy as np

from mmnight.datasets.images import read_image
from mmnight.datasets.records import Records
from mmnight.evaluation.detections import Detections, to_xywh
from mmnight.progress import progress_bar
from mmnight.visualization.drawing import LEAST_SCORE_DRAWN, contact_sheet, draw_boxes, draw_detections
from mmnight.visualization.files import mark_as_output, save_picture


def draw_frames(truth: Records, found: Detections, folder: Path, min_score: float = LEAST_SCORE_DRAWN) -> None:
    """Draw each frame's labels above its detections.

    Pictures keep their paths below the frames' common folder, since file names repeat.
    """
    if len(truth) == 0:
        return
    mark_as_output(folder)
    paths = [Path(os.path.normpath(Path(path).absolute())) for path in truth.paths.tolist()]
    common = os.path.commonpath([path.parent for path in paths])
    order = np.argsort(found.owners, kind='stable')
    by_frame = np.split(order, np.searchsorted(found.owners[order], np.arange(1, len(truth))))
    with progress_bar(f'Drawing in {folder}', len(truth)) as advance:
        for frame, (path, own) in enumerate(zip(paths, by_frame, strict=True)):
            image, rows = read_image(str(truth.paths[frame])), truth.rows(frame)
            boxes, labels = (column[rows][~truth.ignored[rows]] for column in (truth.boxes, truth.labels))
            labelled = draw_boxes(image, to_xywh(boxes), labels.tolist(), [truth.classes[label] for label in labels])
            columns = found.boxes[own], found.labels[own], found.scores[own]
            detected = draw_detections(image, *columns, truth.classes, min_score)
            sheet = contact_sheet([('Labels', [labelled]), (f'Detections from {min_score:.0%}', [detected])])
            save_picture(folder / path.relative_to(common), sheet)
            advance()
