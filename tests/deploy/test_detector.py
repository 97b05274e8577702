import itertools
import json
import sys

import cv2
import numpy as np
import pytest
import torch

from mmnight.apis import Detector
from mmnight.errors import UserError
from tests.support import write_image


@pytest.fixture(scope='module')
def detector(burn_in):
    return Detector(burn_in / 'model.pth', precision='fp32', batch_size=4)


def test_paths_and_arrays_give_the_boxes_that_the_run_was_scored_on(detector, burn_in, scenes):
    scored = json.loads((burn_in / 'predictions/night.json').read_text())
    scored = [box for box in scored if box['file_name'] == scored[0]['file_name']]
    path = scenes / 'images/100k/val' / scored[0]['file_name']
    for image in (path, str(path), cv2.imread(str(path))):
        found = detector(image)
        assert found.names == [box['category_name'] for box in scored]
        corners = [[x, y, x + width, y + height] for x, y, width, height in (box['bbox'] for box in scored)]
        np.testing.assert_allclose(found.boxes, corners, atol=1e-3)


def test_a_thermal_frame_gives_the_same_boxes_as_an_array_and_as_a_file(detector, tmp_path):
    frame = np.random.default_rng(0).integers(7000, 8500, (64, 96), np.uint16)
    cv2.imwrite(str(tmp_path / 'a.png'), frame)
    for array in (frame, frame.astype(np.float32), frame[..., None]):
        assert np.array_equal(detector(array).boxes, detector(tmp_path / 'a.png').boxes)


def test_an_images_boxes_do_not_depend_on_its_neighbours(detector, tmp_path):
    sizes = [(224, 128), (224, 128), (90, 200), (224, 128), (64, 64)]
    images = [write_image(tmp_path / 'a.png', *size, seed) for seed, size in enumerate(sizes)]
    for image, together in zip(images, detector.stream(images), strict=True):
        np.testing.assert_allclose(together.boxes, detector(image).boxes, atol=1e-3)


def test_a_stream_reads_one_batch_ahead_and_no_more(detector):
    read = itertools.count()
    stream = detector.stream(np.zeros((32, 32, 3), np.uint8) for _ in read)
    assert len(list(itertools.islice(stream, 6))) == 6
    stream.close()
    assert next(read) == 12


@pytest.mark.parametrize('image', [np.zeros((8, 8, 3)), np.zeros((8, 8), np.uint8), ['a.jpg'], 'missing.jpg'])
def test_what_is_not_an_image_is_refused(detector, image):
    with pytest.raises(UserError, match='image'):
        detector(image)


def test_a_checkpoint_with_several_heads_and_no_statistics_needs_a_domain_that_it_has(two_heads, tmp_path):
    checkpoint = torch.load(two_heads / 'model.pth')
    del checkpoint['meta']['looks']  # as before 0.4.0
    torch.save(checkpoint, tmp_path / 'old.pth')
    assert len(Detector(tmp_path / 'old.pth', domain='east')(np.zeros((32, 32, 3), np.uint8)))
    with pytest.raises(UserError, match=r'bdd, east.*--domain'):
        Detector(tmp_path / 'old.pth')
    with pytest.raises(UserError, match="Did you mean 'east'"):
        Detector(two_heads / 'model.pth', domain='eats')


def test_a_config_stored_as_python_text_is_not_run(tmp_path):
    text = f'open({str(tmp_path / "ran")!r}, "w")'
    torch.save(dict(meta=dict(cfg=text), state_dict=dict(weight=torch.zeros(1))), tmp_path / 'stock.pth')
    with pytest.raises(UserError, match='not written by mmnight'):
        Detector(tmp_path / 'stock.pth')
    assert not (tmp_path / 'ran').exists()


@pytest.mark.parametrize(
    ('place', 'part'),
    [
        (lambda config: config['model'], dict(type='canary.Part')),
        (lambda config: config['model']['neck'], dict(type='canary')),
        (lambda config: config['model']['neck'], dict(_scope_='canary')),
        (lambda config: config['model']['test_cfg']['nms'], dict(type='__import__("canary")')),
        (lambda config: config['model']['train_cfg']['assigner'], dict(type='CameraMotionCompensation')),
        (lambda config: config['test_dataloader']['dataset']['pipeline'][1], dict(type='canary.Step')),
    ],
)
def test_a_checkpoint_cannot_import_code(burn_in, edited, tmp_path, monkeypatch, place, part):
    (tmp_path / 'canary.py').touch()
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(UserError) as refusal:
        Detector(edited(burn_in, lambda config: place(config).update(part)))
    assert f"'{next(iter(part.values()))}'" in str(refusal.value)
    assert 'canary' not in sys.modules


def test_pretrained_weights_are_not_looked_for(burn_in, edited, tmp_path):
    gone = dict(type='Pretrained', checkpoint=str(tmp_path / 'gone.pth'))
    detector = Detector(edited(burn_in, lambda config: config['model']['backbone'].update(init_cfg=gone)))
    assert len(detector(np.zeros((32, 32, 3), np.uint8)))
