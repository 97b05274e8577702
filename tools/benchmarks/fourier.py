"""Time FourierStyleTransform against albumentations' FDA: 720p, one core, the paper's two betas.

The two take turns on the same images. Neither decodes a style image while timed, except in the last row.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from timing import OURS, Bench, apart

from mmnight.datasets.images import Pixels, read_image, resize
from mmnight.datasets.readers import open_dataset
from mmnight.datasets.scenes import draw_scene
from mmnight.datasets.transforms import FourierStyleTransform
from mmnight.methods import fourier

WIDTH, HEIGHT, IMAGES, ROUNDS = 1280, 720, 8, 4
BETAS = (0.01, 0.05)


def load_images(source: str | None) -> list[Pixels]:
    if source is None:
        rng = np.random.default_rng(0)
        return [draw_scene(rng, bool(index % 2), WIDTH, HEIGHT)[0] for index in range(2 * IMAGES)]
    paths = [path for path in open_dataset(source).splits['train']().paths.tolist() if path]
    return [resize(read_image(path), WIDTH, HEIGHT) for path in paths[: 2 * IMAGES]]


def contenders(beta: float, styles: str) -> dict[str, Callable[[Pixels, Pixels], object]]:
    """Each takes an image and a decoded style. The transforms draw from their folder of the same styles."""
    os.environ['NO_ALBUMENTATIONS_UPDATE'] = '1'  # it would ask the network for its latest version
    import albumentations

    fda = albumentations.FDA(beta_limit=(beta, beta), p=1)
    cached, uncached = (FourierStyleTransform(styles, (beta,), cache_mb=megabytes) for megabytes in (128, 0))
    for style in range(IMAGES):
        cached.bank.stylise(np.zeros((HEIGHT, WIDTH, 3), np.uint8), style, beta)
    b = fourier.half_width(beta, HEIGHT, WIDTH)
    return {
        'albumentations FDA': lambda image, style: fda(image=image, fda_metadata=[style]),
        'mmnight, style cached': lambda image, style: cached({'img': image}),
        'mmnight, new style': lambda image, style: fourier.stylise(
            torch.from_numpy(image), fourier.amplitude(torch.from_numpy(style), b), b
        ),
        'mmnight, new style from JPEG': lambda image, style: uncached({'img': image}),
    }


def median_milliseconds(beta: float, images: list[Pixels], styles: list[Pixels], folder: str) -> dict[str, float]:
    calls = contenders(beta, folder)
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(ROUNDS):
        for name, call in calls.items():
            for image, style in zip(images, styles, strict=True):
                start = time.perf_counter()
                call(image, style)
                times[name].append((time.perf_counter() - start) * 1000)
    return {name: statistics.median(values) for name, values in times.items()}


def measure(source: str | None) -> list[dict[str, float]]:
    """For each beta, each contender's milliseconds."""
    pictures = load_images(source)
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as folder:
        for index, style in enumerate(pictures[1::2]):
            cv2.imwrite(str(Path(folder, f'{index}.jpg')), style)
        return [median_milliseconds(beta, pictures[::2], pictures[1::2], folder) for beta in BETAS]


def row(bench: Bench) -> dict[str, float]:
    """The same work on both sides: a decoded image, and a decoded style that is not cached."""
    results = apart(partial(measure, bench.source))
    names = {'albumentations': 'albumentations FDA', OURS: 'mmnight, new style'}
    return {short: statistics.mean(result[name] for result in results) / 1000 for short, name in names.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--source', metavar='PATH', help='a data set or folder of images (default: drawn scenes)')
    results = measure(parser.parse_args().source)
    totals = {name: sum(result[name] for result in results) for name in results[0]}
    print(f'{"ms per image":30}', *(f'beta {beta}' for beta in BETAS), 'speed-up', sep='  ')
    for name, total in totals.items():
        ratio = totals['albumentations FDA'] / total
        print(f'{name:30}', *(f'{result[name]:9.1f}' for result in results), f'{ratio:7.1f}x', sep='  ')


if __name__ == '__main__':
    main()
