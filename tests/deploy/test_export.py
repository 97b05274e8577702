import json
import sys

import mmcv
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import torchvision
from hypothesis import given
from hypothesis import strategies as st

from mmnight import apis
from mmnight.cli.main import main
from mmnight.deploy.onnx import graph
from mmnight.deploy.onnx.resizing import resize_to_fit
from mmnight.errors import UserError
from tests.support import write_image


def session(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options)


def metadata(model):
    return {key: json.loads(value) for key, value in model.get_modelmeta().custom_metadata_map.items()}


def noise(width, height):
    return np.random.default_rng(1).integers(0, 256, (height, width, 3), np.uint8)


def assert_same(found, expected):
    """An untrained model's scores all but tie, so rounding may reorder boxes, or swap the last for another."""
    tables = (np.column_stack(columns) for columns in (found, (expected.boxes, expected.scores, expected.labels)))
    distances = (np.abs(next(tables)[:, None] - next(tables)) / [1, 1, 1, 1, 1e-3, 1]).max(axis=2)
    assert len(expected) > 10
    assert (distances.min(axis=0) > 0.01).sum() <= 1
    assert (distances.min(axis=1) > 0.01).sum() <= 1


@pytest.mark.parametrize(('run', 'domain'), [('burn_in', None), ('two_heads', 'bdd'), ('two_heads', 'east')])
def test_the_file_finds_what_the_detector_finds_at_sizes_that_it_was_not_traced_at(request, tmp_path, run, domain):
    checkpoint = request.getfixturevalue(run) / 'model.pth'
    path = apis.export(checkpoint, tmp_path / 'model.onnx', domain=domain).path
    onnx.checker.check_model(path, full_check=True)
    assert {node.domain for node in onnx.load(path).graph.node} == {''}  # no custom op
    model, detector = session(path), apis.Detector(checkpoint, domain=domain, precision='fp32')
    assert metadata(model)['classes'] == list(detector.classes)
    assert ('rickshaw' in detector.classes) == (domain == 'east')
    halves = [noise(width, 320) for width in range(335, 530, 10)]  # resized, their widths end in .5
    for image in (noise(333, 141), noise(61, 101), *halves):
        assert_same(model.run(None, {'image': image}), detector(image))


@given(st.integers(32, 700), st.integers(32, 700))
def test_frames_are_resized_as_mmcv_resizes_them(width, height):
    image = noise(width, height)
    assert np.array_equal(resize_to_fit(torch.from_numpy(image), 320, 180), mmcv.imrescale(image, (320, 180)))


def test_a_fixed_shape_without_nms_needs_only_the_documented_last_step(burn_in, tmp_path):
    path = tmp_path / 'model.onnx'
    assert main(['export', str(burn_in / 'model.pth'), '--out', str(path), '--shape', '320x140', '--no-nms']) == 0
    model, image = session(path), noise(320, 140)
    assert [end.shape for end in model.get_inputs() + model.get_outputs()] == [[140, 320, 3], [100, 4], [100], [100]]
    assert not {'NonMaxSuppression', 'NonZero'} & {node.op_type for node in onnx.load(path).graph.node}
    boxes, scores, labels = map(torch.from_numpy, model.run(None, {'image': image}))
    settings = metadata(model)
    kept = torchvision.ops.batched_nms(boxes, scores, labels, settings['nms_iou'])
    kept = kept[scores[kept] > settings['min_score']][: settings['max_boxes']]
    assert_same(
        (boxes[kept], scores[kept], labels[kept]), apis.Detector(burn_in / 'model.pth', precision='fp32')(image)
    )


@pytest.mark.parametrize(('run', 'domain'), [('burn_in', None), ('two_heads', 'east')])
def test_a_frame_with_nothing_in_it_gives_empty_arrays(request, tmp_path, run, domain):
    checkpoint, frames = request.getfixturevalue(run) / 'model.pth', [tmp_path / '0.png', tmp_path / '1.png']
    images = [write_image(frame, 160, 96, seed) for seed, frame in enumerate(frames)]
    best = [found.scores[0] for found in apis.Detector(checkpoint, domain=domain, precision='fp32').stream(images)]
    done = apis.export(checkpoint, tmp_path / 'a.onnx', domain=domain, min_score=float(np.mean(best)), check_on=frames)
    columns = session(done.path).run(None, {'image': images[np.argmin(best)]})
    assert [column.shape for column in columns] == [(0, 4), (0,), (0,)]


def test_the_check_fails_on_boxes_that_are_a_pixel_off(burn_in, tmp_path, monkeypatch):
    monkeypatch.setattr(graph, 'without_slivers', lambda found, _settings: found._replace(boxes=found.boxes + 1))
    with pytest.raises(UserError, match='agree on only 0 of'):
        apis.export(burn_in / 'model.pth', tmp_path / 'model.onnx')
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ('edit', 'message'),
    [
        (lambda c: c['test_dataloader']['dataset']['pipeline'][1].update(interpolation='nearest'), 'resizes frames'),
        (lambda c: c['test_dataloader']['dataset']['pipeline'][1].update(keep_ratio=False), 'keep_ratio=True'),
        (lambda c: c['model']['test_cfg'].update(score_thr=1), 'cannot be checked'),
        (lambda c: c['model']['test_cfg']['nms'].update(type='soft_nms'), 'soft_nms'),
    ],
)
def test_what_cannot_be_exported_or_checked_is_refused(burn_in, edited, tmp_path, edit, message):
    with pytest.raises(UserError, match=message):
        apis.export(edited(burn_in, edit), tmp_path / 'model.onnx')
    assert not (tmp_path / 'model.onnx').exists()


def test_an_earlier_file_is_kept(burn_in, tmp_path):
    (tmp_path / 'model.onnx').touch()
    with pytest.raises(UserError, match='nothing is overwritten'):
        apis.export(burn_in / 'model.pth', tmp_path / 'model.onnx')


def test_a_frame_that_a_fixed_shape_would_refuse_cannot_pass_the_check(burn_in, scenes, tmp_path):
    with pytest.raises(UserError, match='is 224x128, which a file of --shape 128x224 would refuse'):
        apis.export(burn_in / 'model.pth', tmp_path / 'a.onnx', shape=(128, 224), check_on=[min(scenes.rglob('*.jpg'))])


def test_without_onnx_runtime_it_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, 'onnxruntime', None)
    with pytest.raises(UserError, match=r'ONNX Runtime, which is not installed.*Python 3\.14'):
        apis.export('model.pth', tmp_path / 'model.onnx')
