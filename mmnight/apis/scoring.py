"""`mmnight score`."""

from pathlib import Path
from typing import Any

from mmnight.datasets.domains import BddFilter, Domain
from mmnight.datasets.readers import open_dataset
from mmnight.datasets.readers.bdd import DAY_NIGHT_CLASSES
from mmnight.errors import UserError
from mmnight.evaluation import scores
from mmnight.evaluation.predictions import read_predictions


def score(
    labels: str | Path,
    predictions: str | Path,
    *,
    split: str | None = None,
    domain: str | None = None,
    release: str | None = None,
) -> dict[str, Any]:
    """Score COCO or Scalabel predictions, as one domain's entry of `metrics.json`. It needs no images.

    Args:
        labels: A data set, or one label file.
        split: By default `val`, or the only split that there is.
        domain: One of BDD100K's named splits, which is scored on the nine classes of work on day and night.
            By default all frames and all classes.
        release: `2018` or `det_20`, where a folder holds both.
    """
    splits = open_dataset(labels, release).splits
    split = split or (next(iter(splits)) if len(splits) == 1 else 'val')
    scored = Domain(str(labels), domain or '', split, BddFilter(timeofday=domain, release=release))
    truth = scored.records()
    if len(truth) == 0 or truth.release is None:
        raise UserError(scored.why_empty())
    if domain is not None:
        truth = truth.with_classes(DAY_NIGHT_CLASSES)
    return scores.score(truth, read_predictions(Path(predictions).expanduser(), truth), split)
