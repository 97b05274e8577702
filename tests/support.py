"""Helpers and independent oracles that several test files use."""

import contextlib
import io
import json
import shutil

import cv2
import numpy as np
import torch
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

SUMMARY = ('AP', 'AP50', 'AP75', 'APs', 'APm', 'APl')


def weights(run, file='model.pth'):
    return torch.load(run / file, weights_only=True)['state_dict']


def changed(first, second):
    """The names of the tensors that are not bit-identical."""
    assert first.keys() == second.keys()
    return [name for name in first if not torch.equal(first[name], second[name])]


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
    return path


def write_image(path, width=32, height=24, seed=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)
    cv2.imwrite(str(path), image)
    return image


def edited_copy(root, copy, edit, split='train'):
    """A copy of a BDD100K tree, after `edit(frames)` has changed one split's labels in place."""
    shutil.copytree(root, copy, dirs_exist_ok=True)
    labels = copy / f'labels/bdd100k_labels_images_{split}.json'
    frames = json.loads(labels.read_text())
    edit(frames)
    write_json(labels, frames)
    return copy


def full_fft_style(image, style, beta):
    """Eq. 4 with whole float64 spectra."""
    height, width = image.shape[:2]
    b = int(np.floor(beta * min(height, width)))
    vertical, horizontal = (np.abs(np.fft.fftfreq(size, 1 / size)).round() <= b for size in (height, width))
    mask = np.outer(vertical, horizontal)[..., None]
    spectrum, styled = (np.fft.fft2(pixels.astype(np.float64), axes=(0, 1)) for pixels in (image, style))
    amplitude = np.where(mask, np.abs(styled), np.abs(spectrum))
    return np.fft.ifft2(amplitude * np.exp(1j * np.angle(spectrum)), axes=(0, 1)).real.round().clip(0, 255)


def pycocotools_scores(images, classes, annotations, results):
    """The six summary scores, and each class's AP, in points; None where pycocotools gives -1."""
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        truth.dataset = {
            'images': [{'id': image} for image in images],
            'categories': [{'id': label} for label in classes],
            'annotations': [
                {'id': number, 'area': box['bbox'][2] * box['bbox'][3], 'iscrowd': 0, **box}
                for number, box in enumerate(annotations, start=1)
            ],
        }
        truth.createIndex()
        evaluation = COCOeval(truth, truth.loadRes(results), 'bbox')
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    per_class = evaluation.eval['precision'][..., 0, -1].mean(axis=(0, 1))
    summary, per_class = ([None if x < 0 else x * 100 for x in row] for row in (evaluation.stats[:6], per_class))
    return dict(zip(SUMMARY, summary, strict=True)), per_class


def cyclic_rates(low, high, half_cycle, steps):
    optimizer = torch.optim.SGD([torch.zeros(1)], low)
    scheduler = torch.optim.lr_scheduler.CyclicLR(optimizer, low, high, half_cycle, cycle_momentum=False)
    rates = []
    for _ in range(steps):
        rates.append(optimizer.param_groups[0]['lr'])
        optimizer.step()
        scheduler.step()
    return rates


def logged(run, key):
    """The values of one scalar in a run's log."""
    lines = [
        json.loads(line)
        for path in sorted(run.glob('*/vis_data/scalars.json'))
        for line in path.read_text().splitlines()
    ]
    return [line[key] for line in lines if key in line]


def components(names):
    """The parts of a Faster R-CNN that tensors belong to: 'neck', 'roi_head' for the source's head, or a domain."""
    return {name.split('.')[2 if '.domain_heads.' in name else 0] for name in names}
