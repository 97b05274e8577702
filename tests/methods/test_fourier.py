import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mmnight.methods import fourier
from tests.support import full_fft_style


def stylise(image, style, beta, stored_beta=None):
    b, stored = (fourier.half_width(value, *image.shape[:2]) for value in (beta, stored_beta or beta))
    return fourier.stylise(torch.from_numpy(image), fourier.amplitude(torch.from_numpy(style), stored), b).numpy()


def noise(height, width, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (2, height, width, 3), np.uint8)


@given(st.integers(1, 70), st.integers(1, 70), st.floats(0, 1), st.floats(0, 1))
def test_within_one_grey_level_of_a_full_fft_at_any_size_and_beta(height, width, beta, other_beta):
    image, style = noise(height, width)
    result = stylise(image, style, beta, stored_beta=max(beta, other_beta))
    assert np.abs(result - full_fft_style(image, style, beta)).max() <= 1


@pytest.mark.parametrize('size', [(720, 1280), (361, 641), (360, 641), (641, 360)])
@pytest.mark.parametrize('beta', [0.01, 0.05])
def test_within_one_grey_level_on_large_odd_and_even_sizes(size, beta):
    image, style = noise(*size)
    errors = np.abs(stylise(image, style // 3, beta) - full_fft_style(image, style // 3, beta))
    assert errors.max() <= 1
    assert errors.mean() < 0.01  # rounded, not truncated


@pytest.mark.parametrize('beta', [0.01, 0.05])
def test_within_one_grey_level_on_real_frames(real_data, beta):
    frames = [cv2.imread(str(path)) for path in sorted(real_data.glob('bdd100k-720p/images/100k/train/*'))[:4]]
    for image, style in zip(frames[:2], frames[2:], strict=True):
        assert np.abs(stylise(image, style, beta) - full_fft_style(image, style, beta)).max() <= 1


@pytest.mark.parametrize('level', [0, 114])
def test_a_flat_image_has_no_phase_to_keep(level):
    image, style = np.full((64, 128, 3), level, np.uint8), noise(64, 128)[0]
    assert np.abs(stylise(image, style, 0.1) - full_fft_style(image, style, 0.1)).max() <= 1


def test_beta_zero_swaps_the_mean_and_clips():
    image = np.array([[[10] * 3, [250] * 3]], np.uint8)
    assert stylise(image, np.full_like(image, 30), 0)[0, :, 0].tolist() == [0, 150]
    assert stylise(image, np.full_like(image, 230), 0)[0, :, 0].tolist() == [110, 255]
