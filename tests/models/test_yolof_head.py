import pytest
import torch
from mmdet.registry import MODELS
from mmengine.config import ConfigDict
from mmengine.structures import InstanceData

import mmnight.plugin  # noqa: F401


def build(kind):
    torch.manual_seed(0)
    return MODELS.build(
        ConfigDict(
            type=kind,
            num_classes=3,
            in_channels=8,
            reg_decoded_bbox=True,
            anchor_generator=dict(type='AnchorGenerator', ratios=[1.0], scales=[1, 2, 4], strides=[16]),
            bbox_coder=dict(type='DeltaXYWHBBoxCoder', add_ctr_clamp=True, ctr_clamp=16),
            loss_cls=dict(type='FocalLoss', use_sigmoid=True),
            loss_bbox=dict(type='GIoULoss'),
            train_cfg=dict(
                assigner=dict(type='UniformAssigner', pos_ignore_thr=0.15, neg_ignore_thr=0.7),
                allowed_border=-1,
                pos_weight=-1,
            ),
        )
    )


def truth(count):
    corner, size = torch.rand(count, 2) * 60, torch.rand(count, 2) * 50 + 3
    return InstanceData(bboxes=torch.cat([corner, corner + size], 1), labels=torch.randint(3, (count,)))


def meta(height=96, width=128):
    return dict(img_shape=(height, width), pad_shape=(height, width))


@pytest.mark.parametrize('seed', range(5))
@pytest.mark.parametrize('counts', [(25, 0, 3), (0, 0, 0), (1, 1, 40)])
def test_losses_and_gradients_equal_stock_mmdetection(counts, seed):
    heads = build('StableYOLOFHead'), build('YOLOFHead')
    torch.manual_seed(seed)
    features, truths = torch.randn(3, 8, 6, 8), [truth(count) for count in counts]
    metas = [meta(), meta(), meta(64, 96)]  # the last image is padded
    # On an exact grid, many anchors lie equally far from a box, and any of them is a right answer.
    anchors = heads[0].prior_generator.grid_priors([(6, 8)], device='cpu')[0] + torch.rand(144, 4)
    for head in heads:
        head.prior_generator.grid_priors = lambda *args, **kwargs: [anchors]
    ours, stock = (head.loss_by_feat(*head([features]), truths, metas) for head in heads)
    torch.testing.assert_close(ours, stock)
    gradients = [
        torch.autograd.grad(sum(losses.values()), list(head.parameters()), materialize_grads=True)
        for losses, head in zip((ours, stock), heads, strict=True)
    ]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


def test_gradients_are_finite_where_the_stock_head_overflows():
    finite = {}
    for kind in ('StableYOLOFHead', 'YOLOFHead'):
        head = build(kind)
        head.cls_score.bias.data.fill_(95)
        sum(head.loss_by_feat(*head([torch.randn(1, 8, 6, 8)]), [truth(4)], [meta()]).values()).backward()
        finite[kind] = all(weight.grad.isfinite().all() for weight in head.parameters())
    assert finite == {'StableYOLOFHead': True, 'YOLOFHead': False}


def test_an_ignore_region_is_not_trained_as_background():
    scores = torch.zeros(2, 9, 6, 8, requires_grad=True)
    regions = [InstanceData(bboxes=torch.tensor(boxes).view(-1, 4)) for boxes in ([-99.0, -99, 56, 999], [])]
    losses = build('StableYOLOFHead').loss_by_feat(
        [scores], [torch.zeros(2, 12, 6, 8)], [truth(0), truth(0)], [meta(), meta()], regions
    )
    losses['loss_cls'].backward()
    trained = scores.grad != 0
    assert not trained[0, :, :, :4].any()  # anchors centred at x = 0 to 48
    assert trained[0, :, :, 4:].all()
    assert trained[1].all()


def test_an_anchor_that_predicts_a_region_beside_its_centre_is_not_background_either():
    scores, region = torch.zeros(1, 9, 6, 8, requires_grad=True), torch.tensor([[33.0, 24, 44, 40]])
    losses = build('StableYOLOFHead').loss_by_feat(
        [scores], [torch.zeros(1, 12, 6, 8)], [truth(0)], [meta()], [InstanceData(bboxes=region)]
    )
    losses['loss_cls'].backward()
    assert (scores.grad == 0).nonzero().tolist() == [[0, label, 2, 2] for label in range(3)]  # the 16-pixel anchor


@pytest.mark.parametrize('weight', [0.25, 0.5, 0.9])
def test_a_soft_label_costs_that_mix_of_an_object_and_of_background(weight):
    head, stock = build('StableYOLOFHead'), build('YOLOFHead')
    scores, deltas = torch.randn(1, 9, 6, 8), torch.zeros(1, 12, 6, 8)
    box = InstanceData(bboxes=torch.tensor([[31.0, 30, 68, 63]]), labels=torch.tensor([1]))
    there, absent = (stock.loss_by_feat([scores], [deltas], [own], [meta()]) for own in (box, truth(0)))
    box.weights = torch.tensor([weight])
    soft = head.loss_by_feat([scores], [deltas], [truth(0)], [meta()], [box])
    # All four nearest anchors are positives, and each loss is divided by their total weight.
    expected = (weight * 4 * there['loss_cls'] + (1 - weight) * absent['loss_cls']) / (4 * weight)
    torch.testing.assert_close(soft['loss_cls'], expected)
