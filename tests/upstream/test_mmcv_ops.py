import subprocess
import sys

import pytest
import torch
from mmcv import ops

import mmnight.plugin  # noqa: F401
from mmnight.errors import UserError


def test_nms_equals_a_greedy_loop():
    from mmdet.structures.bbox import bbox_overlaps

    torch.manual_seed(0)
    corners, scores = torch.rand(60, 2) * 50, torch.rand(60)
    boxes = torch.cat([corners, corners + 20], dim=1)
    kept = []
    for index in scores.argsort(descending=True).tolist():
        if not (bbox_overlaps(boxes[[index]], boxes[kept]) > 0.4).any():
            kept.append(index)
    assert ops.nms(boxes, scores, 0.4)[1].tolist() == kept


@pytest.mark.parametrize('dtype', [torch.float32, torch.bfloat16])
def test_roi_align_and_its_gradient_equal_average_pooling_on_whole_cells(dtype):
    features = torch.randn(2, 3, 8, 12).to(dtype).to(memory_format=torch.channels_last).requires_grad_()
    pooled = ops.RoIAlign((2, 3), spatial_scale=0.5, sampling_ratio=2)(features, torch.tensor([[1.0, 4, 8, 16, 16]]))
    expected = torch.nn.functional.avg_pool2d(features[1:, :, 4:8, 2:8], 2)
    upstream = torch.randn_like(expected)
    torch.testing.assert_close(pooled, expected)
    torch.testing.assert_close(*(torch.autograd.grad(out, features, upstream) for out in (pooled, expected)))


@pytest.mark.parametrize('dtype', [torch.float32, torch.bfloat16])
def test_the_focal_op_that_only_cuda_calls_equals_mmdetections_formula(dtype):
    from mmdet.models.losses.focal_loss import py_sigmoid_focal_loss

    logits, labels = (torch.randn(30, 4) * 5).to(dtype).requires_grad_(), torch.randint(5, (30,))
    targets = torch.nn.functional.one_hot(labels, 5)[:, :4]
    ours = ops.sigmoid_focal_loss(logits, labels, 2.0, 0.25, None, 'none')
    expected = py_sigmoid_focal_loss(logits.float(), targets, reduction='none').to(dtype)
    torch.testing.assert_close(ours, expected)
    torch.testing.assert_close(*(torch.autograd.grad(loss.sum(), logits) for loss in (ours, expected)))


def test_any_other_op_says_how_to_get_it():
    with pytest.raises(UserError, match=r'bbox_overlaps.*full mmcv'):
        ops.bbox_overlaps(torch.ones(1, 4), torch.ones(1, 4))


def run_python(code, cwd):
    return subprocess.run([sys.executable, '-c', code], cwd=cwd, capture_output=True, text=True, check=True).stdout


def test_a_compiled_mmcv_keeps_its_own_ops(tmp_path):
    (tmp_path / 'mmcv').mkdir()
    (tmp_path / 'mmcv/__init__.py').touch()
    (tmp_path / 'mmcv/_ext.py').write_text("nms = 'compiled'")
    assert run_python('import mmnight, mmcv._ext; print(mmcv._ext.nms)', tmp_path) == 'compiled\n'


def test_a_spawned_worker_can_unpickle_a_stock_transform(tmp_path):
    code = """
import multiprocessing, mmnight.plugin
from mmdet.datasets.transforms import RandomShift
worker = multiprocessing.get_context('spawn').Process(target=print, args=[RandomShift()])
worker.start()
worker.join()
"""
    assert run_python(code, tmp_path).startswith('RandomShift(')
