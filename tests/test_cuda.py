"""What only a GPU can show. `make gpu-check` runs these."""

import pytest
import torch
from mmcv import ops

import mmnight.plugin  # noqa: F401
from mmnight import apis
from tests.cluster import jobs
from tests.cluster.jobs import output_of, script
from tests.support import changed, logged, weights

pytestmark = pytest.mark.cuda
DTYPES = [torch.float32, torch.bfloat16, torch.float16]
METHODS = ['fourier_ft_bdd', 'ewc_bdd', 'cl_ewc_bdd', 'cl_ewc_2w_bdd', 'cl_ewc_2w_frcnn_bdd', 'gradual_bdd2idd']
METHODS += ['night_bdd', 'adapters_bdd2idd']


def test_nms_equals_the_cpus():
    torch.manual_seed(0)
    corners, scores = torch.rand(200, 2) * 50, torch.rand(200)
    boxes = torch.cat([corners, corners + 20], dim=1)
    assert ops.nms(boxes.cuda(), scores.cuda(), 0.4)[1].tolist() == ops.nms(boxes, scores, 0.4)[1].tolist()


@pytest.mark.parametrize('dtype', DTYPES)
def test_roi_align_and_its_gradient_equal_average_pooling(dtype):
    features = torch.randn(2, 3, 8, 12, device='cuda', dtype=dtype, requires_grad=True)
    rois = torch.tensor([[1.0, 4, 8, 16, 16]], device='cuda')
    pooled = ops.RoIAlign((2, 3), spatial_scale=0.5, sampling_ratio=2)(features.float(), rois)
    expected = torch.nn.functional.avg_pool2d(features[1:, :, 4:8, 2:8].float(), 2)
    torch.testing.assert_close(pooled, expected)
    torch.testing.assert_close(*(torch.autograd.grad(out.sum(), features) for out in (pooled, expected)))


def test_the_focal_loss_and_its_gradient_equal_the_cpus():
    from mmdet.models.losses import FocalLoss

    logits, labels = (torch.randn(30, 4) * 5).requires_grad_(), torch.randint(5, (30,))
    losses = [FocalLoss()(logits.to(device), labels.to(device)).cpu() for device in ('cuda', 'cpu')]
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(*(torch.autograd.grad(loss, logits) for loss in losses))


@pytest.mark.parametrize('precision', ['bf16', 'fp16'])
@pytest.mark.parametrize('config', METHODS)
def test_each_method_trains_as_in_fp32_and_detects(smoke, scenes, countries, config, precision):
    targets = [f'east={countries["east"]}'] if 'idd' in config else []
    full, low = (smoke(config, f'{config}-{p}', precision=p, targets=targets).work_dir for p in ('fp32', precision))
    key = 'loss_cl' if config == 'ewc_bdd' else 'loss'
    assert logged(low, key) == pytest.approx(logged(full, key), rel=0.25)
    assert changed(weights(low), weights(full))
    detector = apis.Detector(low / 'model.pth', precision=precision)  # which routes, if it has a target's head
    assert len(detector(min(scenes.rglob('*.jpg'))))


def test_a_run_accumulates_and_resumes(smoke, tmp_path):
    for iters in (4, 8):
        run = smoke('cl_ewc_2w_bdd', tmp_path / 'run', {'train_cfg.max_iters': iters}, precision='auto', accumulate=2)
    assert changed(weights(run.work_dir), weights(run.work_dir / 'until_iter_4'))


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason='needs two GPUs')
@pytest.mark.parametrize('config', ['cl_ewc_2w_bdd', 'gradual_bdd2idd'])
def test_two_gpus_hold_equal_state(scenes, countries, tmp_path, config):
    flags = ['--source', scenes, '--preset', 'smoke', '--work-dir', tmp_path / 'run']
    flags += ['--target', f'east={countries["east"]}'] if 'idd' in config else []
    output_of(script('dist_train.sh', jobs.comparing(config, tmp_path), 2, *flags))
    assert (tmp_path / 'run/compared').exists()
