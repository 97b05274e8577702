import numpy as np
import pytest

from mmnight.evaluation import bootstrap
from mmnight.evaluation.bootstrap import average_precision, draw_weights
from mmnight.evaluation.detections import Detections, to_xywh
from mmnight.evaluation.matches import match
from tests.stored import records, rescored

CLASSES = ['common', 'other', 'rare', 'absent']


def random_case(seed, images=12):
    """Crowds, an empty image, a class in one image, scores tied across images, and more detections than COCO's cap."""
    rng = np.random.default_rng(seed)
    boxes = [
        [(rng.integers(2), *rng.integers(0, 300, 2), *rng.integers(20, 160, 2), rng.random() < 0.15) for _ in range(6)]
        for _ in range(images - 1)
    ]
    boxes[3].append((2, 10, 10, 90, 90))
    truth = records([*boxes, []], CLASSES)
    copied = np.concatenate([rng.integers(len(truth.boxes), size=150), np.zeros(120, int)])
    owners = np.where(rng.random(len(copied)) < 0.9, truth.owners[copied], rng.integers(images, size=len(copied)))
    labels = np.where(rng.random(len(copied)) < 0.9, truth.labels[copied], rng.integers(4, size=len(copied)))
    scores = np.zeros(len(copied))
    for image in range(images):
        scores[owners == image] = rng.permutation((owners == image).sum()) / (owners == image).sum()
    shifted = to_xywh(truth.boxes[copied]) + rng.integers(-8, 9, (len(copied), 4))
    return truth, Detections(owners, labels, shifted, scores)


@pytest.mark.parametrize('seed', range(3))
@pytest.mark.parametrize('frames_per_ride', [1, 3])
def test_the_bootstrap_equals_rescoring_the_resampled_images_with_pycocotools(seed, frames_per_ride, monkeypatch):
    monkeypatch.setattr(bootstrap, '_CELLS_AT_ONCE', 4000)  # a few resamples at a time
    truth, detections = random_case(seed)
    weights = draw_weights(np.arange(len(truth)) // frames_per_ride, 8)
    assert 0 < np.count_nonzero(weights[:, 3]) < len(weights)  # the rare class comes and goes
    for copies, points in zip(weights, average_precision(match(truth, detections), weights), strict=True):
        summary, per_class = rescored(truth, detections, copies)
        assert points.mean(axis=1) == pytest.approx(np.array(per_class, float), abs=1e-9, nan_ok=True)
        assert np.nanmean(points) == pytest.approx(summary['AP'], abs=1e-9)
        assert np.nanmean(points[:, 0]) == pytest.approx(summary['AP50'], abs=1e-9)


def test_no_detections_score_zero():
    truth, _ = random_case(0)
    points = average_precision(match(truth, Detections.from_rows([])), np.ones((1, len(truth)), np.int32))
    assert (points[0, :3] == 0).all()
    assert np.isnan(points[0, 3]).all()


def test_rides_are_drawn_whole_and_evenly():
    weights = draw_weights(np.array([0, 1, 0, 2, 0]), 4000)
    assert (weights[:, [2, 4]] == weights[:, [0]]).all()
    assert (weights[:, [0, 1, 3]].sum(axis=1) == 3).all()
    assert (weights == 0).mean(axis=0) == pytest.approx([(2 / 3) ** 3] * 5, abs=0.025)
