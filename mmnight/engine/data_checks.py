"""What is checked of the data, and said about it, before a run starts."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from mmengine.registry import TRANSFORMS

from mmnight.config.merging import Dict, nested_dicts
from mmnight.datasets.class_maps import members
from mmnight.datasets.images import image_size
from mmnight.datasets.names import class_key, match_classes
from mmnight.datasets.rides import ride_of
from mmnight.datasets.summary import outside_image, read_sizes, summarise, wrong_size
from mmnight.engine.inputs import Input
from mmnight.errors import UserError

_IMAGES_TO_MEASURE = 50
_MOST_BOXES_OUTSIDE = 0.1


def describe(item: Input) -> str:
    """One line on what is used, and on all that is left out."""
    name, frames = item.domain.name, item.frames
    if not item.uses_labels:
        return f'{item.purpose} of {name or item.domain.path}: {len(item.files)} images{_notes(frames.problems)}'
    if len(frames) == 0:
        return f'{name} cannot be scored without labels. {item.domain.why_empty()}'
    if frames.release is None:
        return f'{name} cannot be scored without labels. {len(frames)} frames are held out.'
    whole, class_map = item.domain.as_read()
    summary, kept = summarise(whole), whole.merge_classes(members(class_map)) if class_map else whole
    used = match_classes(kept.classes, frames.classes)
    used_names = {class_key(old) for new in used for old in (members(class_map)[new] if class_map else [new])}
    dropped = {label: n for label, n in summary['boxes'].items() if class_key(label) not in used_names}
    counts = f'{len(frames)} images, {sum(frames.box_counts().values())} boxes, {frames.release} labels'
    return f'{item.purpose}: {counts}{_notes(frames.problems | summary["problems"], dropped)}'


def describe_unused(inputs: Sequence[Input]) -> Iterator[str]:
    """A line for each path that holds files that no split has a use for."""
    for path, domain in {item.domain.location: item.domain for item in inputs}.items():
        if unused := domain.unused_files():
            yield f'{path} has unused files{_notes(unused)}'


def _notes(problems: Mapping[str, int], dropped: Mapping[str, int] | None = None) -> str:
    notes = [f'{kind.replace("_", " ")}: {count}' for kind, count in problems.items() if count]
    notes += [f"dropped class '{name}': {count}" for name, count in (dropped or {}).items()]
    return f' ({", ".join(notes)})' if notes else ''


def describe_drives(training: Sequence[Input], scored: Sequence[Input]) -> Iterator[str]:
    """Where whole drives could not be kept apart, though no frame is on both sides."""
    trained = {ride_of(name) for item in training for name in item.frames.names.tolist()} - {''}
    for item in (item for item in scored if item.frames.release is not None):
        rides = [ride_of(name) for name in item.frames.names.tolist()]
        if shared := trained.intersection(rides):
            frames = f'{sum(ride in shared for ride in rides)} of its {len(rides)} frames'
            yield f'{item.purpose} shares {len(shared)} rides with training, which hold {frames}.'
    for item in training:
        if lost := item.frames.problems.get('val_frame_in_no_video'):
            yield f'{lost} frames of {item.domain.val} cannot be found in the videos of {item.domain.path}.'


def describe_synthesis(config: Dict) -> list[str]:
    """Which classes were matched to lamps and signs."""
    steps = nested_dicts(config['train_dataloader']['dataset']['pipeline'])
    return [repr(TRANSFORMS.build(step)) for step in steps if step.get('type') == 'NightSynthesis']


def require_scores(scored: Sequence[Input]) -> None:
    """A target may have nothing to score, but some domain must."""
    if not any(len(item.frames) and item.frames.release for item in scored):
        raise UserError(scored[0].domain.why_empty())


def require_labels_fit_images(inputs: Sequence[Input]) -> None:
    """Measure each image whose labels give a size. Where they give none, a few show if the images were shrunk."""
    for item in {repr(item.domain): item for item in inputs if item.uses_labels}.values():
        _require_fit(item)


def _require_fit(item: Input) -> None:
    if len(item.frames) == 0:
        return
    few = np.arange(len(item.frames)) % math.ceil(len(item.frames) / _IMAGES_TO_MEASURE) == 0
    sample = item.frames.keep_images(few | item.frames.sizes.any(axis=1))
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
