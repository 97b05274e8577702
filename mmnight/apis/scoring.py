"""`mmnight score`."""

import logging
from pathlib import Path
from typing import Any

from mmnight.datasets.class_maps import read_class_map
from mmnight.datasets.domains import BddFilter, Domain, IddFilter
from mmnight.datasets.readers import bdd, open_dataset, reading_once, yolo_labels
from mmnight.errors import UserError
from mmnight.evaluation import scores
from mmnight.evaluation.predictions import read_predictions

log = logging.getLogger(__name__)


@reading_once()
def score(
    labels: str | Path,
    predictions: str | Path,
    *,
    split: str | None = None,
    domain: str | None = None,
    classes: str | Path | None = None,
    release: str | None = None,
) -> dict[str, Any]:
    """Score COCO or Scalabel predictions, as one domain's entry of `metrics.json`. Only YOLO labels need images.

    Args:
        labels: A data set, or one label file.
        split: By default `val`, or the only split that there is.
        domain: The part of the data set to score; by default all. In BDD100K, `day`, `night` and `night_dusk`
            have the nine classes of work on day and night. In IDD it is a camera, or `non_hq`, for which `idd` stands.
        classes: A YAML class map for the labels.
        release: `2018` or `det_20`, where a folder holds both.
    """
    splits = open_dataset(labels, release).splits
    split = split or (next(iter(splits)) if len(splits) == 1 else 'val')
    timeofday = None if domain == 'bdd' else domain
    scored = Domain(
        str(labels),
        domain or '',
        split,
        read_class_map(classes) if classes else None,
        BddFilter(timeofday, bdd.DAY_NIGHT_CLASSES if timeofday else None, release),
        IddFilter(cameras='non_hq' if domain == 'idd' else domain or 'all'),
    )
    if classes:
        scored.class_names()  # refuses a name that the labels lack
    truth = scored.records()
    if len(truth) == 0 or truth.release is None:
        raise UserError(scored.why_empty())
    unsized = truth.names[(truth.sizes == yolo_labels.UNKNOWN_SIZE).all(axis=1)]
    if truth.release == yolo_labels.FORMAT and unsized.size:
        raise UserError(f"YOLO's boxes are shares of an image, and {labels} has no readable image for {unsized[0]}.")
    other_domains = sorted(set(splits[split]().names.tolist()) - set(truth.names.tolist()))
    found = read_predictions(Path(predictions).expanduser(), truth, other_domains)
    if (bare := len(truth) - len(set(found.owners.tolist()))) > len(truth) / 2:
        log.warning('%d of the %d images have no predictions, and count as missed.', bare, len(truth))
    return scores.score(truth, found, split)
