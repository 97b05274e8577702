"""What is checked of the data, and said about it, before a run starts."""

import math
from collections.abc import Sequence

import numpy as np
from mmengine.registry import TRANSFORMS

from mmnight.config.merging import Dict, nested_dicts
from mmnight.datasets.class_maps import members
from mmnight.datasets.images import image_size
from mmnight.datasets.names import class_key, match_classes
from mmnight.datasets.summary import outside_image, read_sizes, summarise, wrong_size
from mmnight.engine.inputs import Input
from mmnight.errors import UserError

_IMAGES_TO_MEASURE = 50
_MOST_BOXES_OUTSIDE = 0.1


def describe(item: Input) -> str:
    """One line on what is used, and on all that is left out."""
    if item.domain is None or item.labels is None:
        return f'{item.purpose}: {len(item.files)} images'
    if len(item.labels) == 0:
        return f'{item.domain.name} cannot be scored without labels. {item.domain.why_empty()}'
    if item.labels.release is None:
        return f'{item.domain.name} cannot be scored without labels. {len(item.labels)} frames are held out.'
    whole, class_map = item.domain.as_read()
    summary, kept = summarise(whole), whole.merge_classes(members(class_map)) if class_map else whole
    used = match_classes(kept.classes, item.labels.classes)
    used_names = {class_key(old) for new in used for old in (members(class_map)[new] if class_map else [new])}
    notes = [f'{kind.replace("_", " ")}: {n}' for kind, n in (item.labels.problems | summary['problems']).items()]
    notes += [
        f"dropped class '{name}': {n}" for name, n in summary['boxes'].items() if class_key(name) not in used_names
    ]
    counts = f'{len(item.labels)} images, {sum(item.labels.box_counts().values())} boxes'
    return f'{item.purpose}: {counts}, {item.labels.release} labels' + (f' ({", ".join(notes)})' if notes else '')


def describe_synthesis(config: Dict) -> list[str]:
    """Which classes were matched to lamps and signs."""
    steps = nested_dicts(config['train_dataloader']['dataset']['pipeline'])
    return [repr(TRANSFORMS.build(step)) for step in steps if step.get('type') == 'NightSynthesis']


def require_scores(scored: Sequence[Input]) -> None:
    """A target may have nothing to score, but some domain must."""
    if not any(item.labels and item.labels.release for item in scored) and scored[0].domain is not None:
        raise UserError(scored[0].domain.why_empty())


def require_labels_fit_images(inputs: Sequence[Input]) -> None:
    """Measure each image whose labels give a size. Where they give none, a few show if the images were shrunk."""
    for item in {repr(item.domain): item for item in inputs}.values():
        _require_fit(item)


def _require_fit(item: Input) -> None:
    if item.labels is None or len(item.labels) == 0:
        return
    few = np.arange(len(item.labels)) % math.ceil(len(item.labels) / _IMAGES_TO_MEASURE) == 0
    sample = item.labels.keep_images(few | item.labels.sizes.any(axis=1))
    sizes = read_sizes(sample)
    if np.isnan(sizes).all():
        image_size(str(sample.paths[0]))  # says why it cannot be read
    if (wrong := np.flatnonzero(wrong_size(sample, sizes))).size:
        (width, height), (assumed_width, assumed_height) = sizes[wrong[0]], sample.sizes[wrong[0]]
        turned = (width, height) == (assumed_height, assumed_width)
        fix = 'Remove its EXIF rotation, or turn its boxes.' if turned else 'Scale its labels to match.'
        raise UserError(
            f'{sample.paths[wrong[0]]} decodes at {width:.0f}x{height:.0f}, and its labels are for '
            f'{assumed_width}x{assumed_height} ({wrong.size} such in {item.purpose}). {fix}'
        )
    outside = outside_image(sample, sizes)
    if outside.sum() > max(2, _MOST_BOXES_OUTSIDE * len(outside)):
        image = sample.owners[outside][0]
        raise UserError(
            f'{outside.mean():.0%} of the {item.purpose} boxes lie off their images, such as {sample.paths[image]} '
            f'({sizes[image, 0]:.0f}x{sizes[image, 1]:.0f}). If the images were resized, scale the labels too.'
        )
