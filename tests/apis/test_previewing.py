import cv2
import numpy as np
import pytest
from mmengine.config import Config

from mmnight import apis
from mmnight.cli.main import main
from mmnight.engine import preview
from mmnight.engine.runner import build_runner
from mmnight.errors import UserError
from tests.support import full_fft_style


@pytest.fixture
def rows(scenes, tmp_path, monkeypatch):
    """The rows of a config's sheet by caption, without their boxes."""
    found = {}
    monkeypatch.setattr(preview, 'draw_boxes', lambda image, *_: image)
    monkeypatch.setattr('mmnight.apis.previewing.contact_sheet', lambda rows: found.update(rows) or rows[0][1][0])

    def draw(config, **flags):
        apis.preview(config, source=scenes, preset='smoke', out=tmp_path / 'sheet.png', samples=2, **flags)
        return found

    return draw


def test_the_first_row_is_the_first_batch_of_the_run(rows, burn_in, tmp_path):
    (pictures,) = rows('day_only_bdd').values()
    config = dict(Config.fromfile(burn_in / 'config.py').to_dict(), work_dir=str(tmp_path / 'run'))
    batch = next(iter(build_runner(config).train_dataloader))
    assert np.array_equal(pictures, [image.permute(1, 2, 0) for image in batch['inputs']])


def test_each_twin_is_equation_4_of_the_frame_and_the_style_above_it(rows):
    _, (_, frames), (_, styles), *twins, _, _ = rows('cl_ewc_2w_bdd').items()
    assert [caption for caption, _ in twins] == ['Twins at beta 0.05', 'Twins at beta 0.25']
    for beta, (_, pictures) in zip((0.05, 0.25), twins, strict=True):
        for frame, style, twin in zip(frames, styles, pictures, strict=True):
            assert np.abs(twin - full_fft_style(frame, style, beta)).max() <= 1


@pytest.mark.parametrize(
    ('config', 'captions'),
    [
        ('oracle_bdd', ['from day', 'from night']),
        ('fourier_ft_bdd', ['from day', 'Frames', 'Styles', 'Twins', 'Twins']),
        ('cl_full_bdd', ['Frames', 'Styles', 'Twins', 'Twins', 'pairs', 'pairs']),
        ('cl_ewc_2w_no_contrast_bdd', ['from day']),
        ('night_bdd', ['from day', 'Mosaics']),
    ],
)
def test_a_sheet_shows_the_parts_that_its_config_has(rows, config, captions):
    assert all(word in caption for word, caption in zip(captions, rows(config), strict=True))


def test_a_full_size_config_needs_no_weights_and_overwrites_nothing(scenes, countries, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv('MMNIGHT_CACHE', str(tmp_path / 'cache'))
    assert main(['preview', 'domain_head_bdd2idd', '--source', str(scenes), f'--target={countries["east"]}']) == 0
    (sheet,) = (tmp_path / 'work_dirs').iterdir()
    assert cv2.imread(str(sheet)).shape[1] > 4 * 640
    assert not (tmp_path / 'cache/weights').exists()
    with pytest.raises(UserError, match='nothing is overwritten'):
        apis.preview('day_only_bdd', source=scenes, out=sheet)
