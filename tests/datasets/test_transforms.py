import numpy as np
import pytest

from mmnight.datasets import styles
from mmnight.datasets.transforms import FourierStyleTransform
from mmnight.errors import UserError
from tests.support import full_fft_style, write_image


@pytest.fixture
def image(tmp_path):
    return write_image(tmp_path / 'day.png', 60, 40, seed=99)


@pytest.fixture
def folder(tmp_path):
    for seed in range(6):
        write_image(tmp_path / f'night/{seed}.png', 60, 40, seed)
    return tmp_path / 'night'


@pytest.mark.parametrize('dtype', [np.uint8, np.float32])
def test_it_needs_only_the_image_and_draws_each_beta(tmp_path, image, dtype):
    style = write_image(tmp_path / 'one/night.png', 60, 40)
    flipped = image.astype(dtype)[:, ::-1]
    transform = FourierStyleTransform(tmp_path / 'one', betas=(0.05, 0.2))
    np.random.seed(0)
    expected = {beta: full_fft_style(flipped, style, beta) for beta in (0.05, 0.2)}
    drawn = set()
    for _ in range(30):
        result = transform({'img': flipped})['img']
        assert result.dtype == dtype
        (beta,) = [beta for beta in expected if np.abs(result - expected[beta]).max() <= 1]
        drawn.add(beta)
    assert drawn == {0.05, 0.2}


def test_prob_is_the_share_of_images_restyled(folder, image):
    np.random.seed(0)
    transform = FourierStyleTransform(folder, prob=0.25)
    assert sum(transform({'img': image})['img'] is not image for _ in range(400)) == pytest.approx(100, abs=25)


def test_the_cache_spares_decoding_and_is_bounded(folder, image, monkeypatch):
    read, decoded = styles.read_image, []
    monkeypatch.setattr(styles, 'read_image', lambda path: decoded.append(path) or read(path))
    window = 5 * 9 * 3 * 4  # b = 4
    bank = styles.StyleBank(folder, 0.1, cache_mb=2 * window / 2**20)
    for style in (0, 1, 0, 2, 0, 1):
        bank.stylise(image, style, 0.1)
    assert [path[-5] for path in decoded] == ['0', '1', '2', '1']
    assert bank.cached_bytes == 2 * window


def test_bdd100k_as_styles_means_its_night_training_frames(scenes):
    paths = FourierStyleTransform(scenes).bank.paths.tolist()
    assert paths == [str(path) for path in sorted(scenes.glob('images/100k/train/*'))[10:]]


def test_one_damaged_style_is_named_and_skipped_and_more_are_an_error(folder, image, caplog):
    (folder / '0.png').write_bytes(b'')
    bank = styles.StyleBank(folder, 0.1)
    assert (bank.stylise(image, 0, 0.1) == bank.stylise(image, 1, 0.1)).all()
    assert '0.png' in caplog.text
    (folder / '2.png').write_bytes(b'')
    with pytest.raises(UserError, match='More than 1 of 6'):
        bank.stylise(image, 2, 0.1)


@pytest.mark.parametrize('normalise', [lambda x: x / 255, lambda x: x - 128.0, lambda x: x[..., 0]])
def test_normalised_or_grey_pixels_are_refused(folder, image, normalise):
    with pytest.raises(UserError, match='before any normalisation'):
        FourierStyleTransform(folder)({'img': normalise(image)})
