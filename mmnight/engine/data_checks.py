"""What is checked of the data, and said about it, before a run starts."""

import filecmp
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mmnight.datasets.summary import outside_image, read_sizes, summarise
from mmnight.engine.inputs import Input
from mmnight.errors import UserError

_IMAGES_TO_MEASURE = 50
_MOST_BOXES_OUTSIDE = 0.1
_TAIL_BYTES = 512


def describe(item: Input) -> str:
    """One line on what is used, and on all that is left out."""
    if item.domain is None or item.labels is None:
        return f'{item.purpose}: {len(item.files)} images'
    if len(item.labels) == 0:
        return f'{item.domain.name} cannot be scored. {item.domain.why_empty()}'
    whole = summarise(item.domain.records())
    notes = [f'{count} {kind.replace("_", " ")}' for kind, count in (item.labels.problems | whole['problems']).items()]
    notes += [
        f"{count} '{name}' box dropped" for name, count in whole['boxes'].items() if name not in item.labels.classes
    ]
    counts = f'{len(item.labels)} images, {sum(item.labels.box_counts().values())} boxes'
    return f'{item.purpose}: {counts}, release {item.labels.release}' + (f' ({", ".join(notes)})' if notes else '')


def require_scores(scored: Sequence[Input]) -> None:
    """A target may have nothing to score, but some domain must."""
    if not any(len(item.files) for item in scored) and scored[0].domain is not None:
        raise UserError(scored[0].domain.why_empty())


def require_boxes_on_images(item: Input) -> None:
    """Measure a few images, to catch those that were shrunk without their labels."""
    if item.labels is None or len(item.labels) == 0:
        return
    sample = item.labels.keep_images(np.arange(len(item.labels)) % -(-len(item.labels) // _IMAGES_TO_MEASURE) == 0)
    sizes = read_sizes(sample)
    outside = outside_image(sample, sizes)
    if outside.sum() > max(2, _MOST_BOXES_OUTSIDE * len(outside)):
        image = sample.owners[outside][0]
        raise UserError(
            f'{outside.mean():.0%} of the {item.purpose} boxes lie off their images, such as {sample.paths[image]} '
            f'({sizes[image, 0]:.0f}x{sizes[image, 1]:.0f}). If the images were resized, scale the labels too.'
        )


def require_held_out(training: Sequence[Input], scored: Sequence[Input]) -> None:
    """Refuse to train on, or take a style from, any scored file or a copy of one under any name."""
    by_size: dict[int, list[str]] = defaultdict(list)
    for file in _all_files(scored):
        by_size[Path(file).stat().st_size].append(file)
    tails: dict[int, dict[bytes, list[str]]] = {}
    for item in training:
        for file in _all_files([item]):
            if (size := Path(file).stat().st_size) not in by_size or size == 0:
                continue
            if size not in tails:
                tails[size] = defaultdict(list)
                for held_out in by_size[size]:
                    tails[size][_tail(held_out, size)].append(held_out)
            for held_out in tails[size].get(_tail(file, size), ()):
                if filecmp.cmp(file, held_out, shallow=False):
                    raise UserError(
                        f'{file} ({item.purpose}) is the same image as {held_out}, which is scored. '
                        'Keep validation frames out of the training images and the styles.'
                    )


def _all_files(inputs: Sequence[Input]) -> list[str]:
    """A stand-in counts as its original too."""
    columns = [
        column for item in inputs for column in (item.files, item.files if item.labels is None else item.labels.paths)
    ]
    return list(dict.fromkeys(file for column in columns for file in column.tolist()))


def _tail(file: str, size: int) -> bytes:
    with Path(file).open('rb') as stream:
        stream.seek(max(0, size - _TAIL_BYTES))
        return stream.read()
