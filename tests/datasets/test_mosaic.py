import cv2
import numpy as np
import pytest

from mmnight.datasets.mosaic import mosaic
from mmnight.datasets.sampler import Draw
from mmnight.datasets.views import ViewDataset


def views_of(folder, frames, seed, scale):
    for number, frame in enumerate(frames):
        cv2.imwrite(str(folder / f'{number}.png'), frame)
    dataset = ViewDataset(np.array(sorted(map(str, folder.glob('*.png')))), (151, 151), scale, (0.7, 1.4), flip=0.5)
    return [dataset[Draw(number, 10 * seed + number)] for number in range(len(frames))]


@pytest.mark.parametrize('seed', range(6))
@pytest.mark.parametrize(('grid', 'scale'), [((2, 2), (0.7, 1.3)), ((1, 1), (0.5, 1)), ((3, 1), (0.4, 1))])
def test_each_label_lies_on_its_object(tmp_path, grid, scale, seed):
    rng, frames, labels = np.random.default_rng(seed), [], []
    for number in range(grid[0] * grid[1]):
        frames.append(frame := np.zeros((100 + 20 * number, 200, 3), np.uint8))
        x, y = rng.integers(0, 70, 2)
        frame[y : y + 20, x : x + 30] = 255
        labels.append(np.array([[x / 200, y / len(frame), (x + 30) / 200, (y + 20) / len(frame), number, 0.5]]))
    image, found = mosaic(views_of(tmp_path, frames, seed, scale), labels, grid)

    assert image.shape == (76, 151, 3)
    assert found[:, 4:].tolist() == [[number, 0.5] for number in range(len(frames))]
    left = image[..., 0] > 127
    for x1, y1, x2, y2 in found[:, :4].round().astype(int):
        assert left[y1 + 1 : y2 - 1, x1 + 1 : x2 - 1].all()
    for x1, y1, x2, y2 in found[:, :4].round().astype(int):
        left[max(0, y1 - 1) : y2 + 1, max(0, x1 - 1) : x2 + 1] = False
    assert not left.any()


def test_an_object_that_is_mostly_cut_off_has_no_weight_and_a_frame_may_have_no_labels(tmp_path):
    views = views_of(tmp_path, [np.full((100, 200, 3), 255, np.uint8)] * 4, 0, (1.3, 1.3))
    image, found = mosaic(views, [np.array([[0, 0, 1, 1, 7, 1]]), *[np.zeros((0, 6))] * 3], (2, 2))
    assert found.tolist() == [[0, 0, 75, 38, 7, 0]]
    assert (image == 255).all()
