"""Each fast part against the stock one."""

import copy

import pytest
import torch
import torchvision
from mmcv.ops import RoIAlign
from mmdet.structures.bbox import bbox_overlaps
from mmdet.testing import demo_mm_inputs
from mmengine.config import Config

from mmnight.engine.config_checks import build_detector
from mmnight.models.fast.folding import fold_norms, fold_norms_for_good
from mmnight.models.fast.overlaps import overlaps
from mmnight.models.fast.roi_align import roi_align
from mmnight.models.fast.rpn import SampledRPNHead
from mmnight.models.fast.swap import swap_in_fast_parts


def boxes(count, low, high):
    return (torch.rand(count, 2, 2) * (high - low) + low).sort(dim=1).values.flatten(1)


@pytest.fixture
def detector(smoke):
    """A stock detector in which no weight or statistic is trivial."""

    def build(config, **backbone):
        saved = Config.fromfile(smoke(config).work_dir / 'config.py').to_dict()
        saved['model']['backbone'].update(backbone)
        if backbone.get('depth') == 50:
            saved['model']['neck']['in_channels'] *= 4
        torch.manual_seed(0)
        model = build_detector(saved)
        for norm in (module for module in model.modules() if isinstance(module, torch.nn.BatchNorm2d)):
            for tensor in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
                tensor.data.uniform_(0.5, 1)
        return model

    return build


def batch(model):
    data = demo_mm_inputs(3, [[3, 64, 96], [3, 64, 96], [3, 40, 60]], num_items=[5, 0, 2], num_classes=9)
    data['data_samples'][0].ignored_instances = data['data_samples'][2].gt_instances
    return model.data_preprocessor(data, training=True)


def losses_and_gradients(model, data):
    torch.manual_seed(1)
    total, losses = model.parse_losses(model(**copy.deepcopy(data), mode='loss'))
    return dict(losses), torch.autograd.grad(total, [w for w in model.parameters() if w.requires_grad])


@pytest.mark.parametrize(
    ('config', 'backbone'),
    [
        ('day_only_bdd', dict(norm_eval=True)),
        ('day_only_bdd', dict(norm_eval=False)),
        ('day_only_bdd', dict(depth=50, frozen_stages=1)),
        ('faster_rcnn_bdd', dict()),
    ],
)
def test_a_fast_detector_has_the_stock_ones_losses_gradients_and_statistics(detector, config, backbone):
    stock = detector(config, **backbone)
    fast, data = copy.deepcopy(stock), batch(stock)
    fold_norms(fast)
    swap_in_fast_parts(fast)
    fast = copy.deepcopy(fast)  # a copy must fold its own layers
    assert 'forward' in vars(fast.backbone.layer2[0].downsample[0])
    assert isinstance(getattr(fast, 'rpn_head', None), SampledRPNHead) == ('rcnn' in config)
    for model in (stock, fast):
        model.train()
    (found, gradients), (expected, true) = (losses_and_gradients(model, data) for model in (fast, stock))
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-5)
    error, size = (sum(part.norm() for part in parts) for parts in (map(torch.sub, gradients, true), true))
    assert error < 1e-3 * size
    torch.testing.assert_close(fast.state_dict(), stock.state_dict(), rtol=1e-4, atol=1e-5)


def test_folding_for_good_equals_folding_each_time(detector):
    stock, images = detector('day_only_bdd').eval(), torch.randn(1, 3, 64, 64)
    each_time, for_good = copy.deepcopy(stock), copy.deepcopy(stock)
    fold_norms(each_time)
    fold_norms_for_good(for_good)
    torch.testing.assert_close(for_good(images), each_time(images), rtol=0, atol=0)
    torch.testing.assert_close(for_good(images), stock(images), rtol=1e-4, atol=1e-4)


def test_a_convolution_that_two_norms_share_is_left_alone():
    from mmcv.cnn import ConvModule

    levels = torch.nn.Sequential(*(ConvModule(4, 4, 1, norm_cfg=dict(type='BN')) for _ in range(2))).eval()
    levels[1].conv = levels[0].conv
    levels[1].bn.running_var.fill_(9)
    expected = levels(images := torch.randn(1, 4, 3, 3))
    fold_norms(levels)
    torch.testing.assert_close(levels(images), expected)


@pytest.mark.parametrize('aligned', [True, False])
@pytest.mark.parametrize('samples', [0, 2])
def test_roi_align_and_its_gradient_equal_torchvisions(samples, aligned):
    torch.manual_seed(0)
    features = torch.randn(3, 5, 17, 29, requires_grad=True)
    odd = torch.tensor([[8.0, 8, 8, 8], [-90, -90, -50, -50], [0, 0, 58, 34], [3, 5, 300, 5.5]])
    corners = torch.cat([boxes(60, -10, 70), odd])
    rois = torch.cat([torch.randint(3, (len(corners), 1)), corners], dim=1)
    ours = roi_align(RoIAlign((3, 4), 0.5, samples, aligned=aligned), features, rois)
    expected = torchvision.ops.roi_align(features, rois, (3, 4), 0.5, samples, aligned)
    torch.testing.assert_close(ours, expected, rtol=1e-4, atol=1e-5)
    upstream = torch.randn_like(expected)
    gradients = [torch.autograd.grad(pooled, features, upstream) for pooled in (ours, expected)]
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize('mode', ['iou', 'iof'])
@pytest.mark.parametrize('count', [0, 7])
def test_overlaps_equal_mmdetections_bit_for_bit(mode, count):
    torch.manual_seed(0)
    first, second = torch.cat([boxes(count, 0, 50), torch.zeros(min(count, 1), 4)]), boxes(100, 0, 50)
    assert torch.equal(overlaps(first, second, mode), bbox_overlaps(first, second, mode))
