import cv2
import numpy as np
import pytest
import torch

from mmnight.datasets.pairs import PairDataset
from mmnight.datasets.sampler import Draw
from mmnight.datasets.styles import StyleBank
from tests.support import full_fft_style, write_image


def test_a_quarter_are_crops_and_both_images_get_the_same_one(tmp_path):
    image = write_image(tmp_path / 'day/a.png')
    (tmp_path / 'twins').mkdir()
    cv2.imwrite(str(tmp_path / 'twins/A.bmp'), 255 - image)
    pairs = PairDataset([str(tmp_path / 'day/a.png')], str(tmp_path / 'twins'), (32, 24), None, 0.25, (0.3, 0.7))
    day, twin = torch.stack([pairs[Draw(0, seed)] for seed in range(400)]).int().unbind(1)
    assert (day + twin - 255).abs().max() <= 1
    whole = (day == torch.from_numpy(image).permute(2, 0, 1)).flatten(1).all(dim=1)
    assert whole.float().mean() == pytest.approx(0.75, abs=0.06)


def test_beta_counts_against_the_detectors_input_size(tmp_path):
    day, night = (write_image(tmp_path / f'{name}/a.png', 128, 96, seed) for seed, name in enumerate(['day', 'night']))
    pairs = PairDataset(
        [str(tmp_path / 'day/a.png')], StyleBank(tmp_path / 'night', 0.1), (64, 48), (80, 48), 0, (1, 1)
    )
    expected = full_fft_style(*(cv2.resize(x, (64, 48), interpolation=cv2.INTER_AREA) for x in (day, night)), 0.1)
    assert np.abs(pairs[Draw(0, 0)][1].permute(1, 2, 0).numpy() - expected).max() <= 1
