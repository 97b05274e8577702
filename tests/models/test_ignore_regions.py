"""The oracle is stock MMDetection with no regions: ours has its gradient, but none for the background in a region."""

import copy

import pytest
import torch
import torchvision
from mmdet.models.dense_heads import RetinaHead, tood_head
from mmdet.registry import MODELS
from mmengine.utils import apply_to

from mmnight.engine.placing import placed
from mmnight.engine.precision import autocast
from mmnight.engine.trial import require_trainable
from mmnight.errors import UserError
from mmnight.models.ignore_regions import mask_ignore_regions
from mmnight.upstream.heads import supply_epoch
from tests.models import zoo

pytestmark = pytest.mark.filterwarnings('ignore::FutureWarning', 'ignore::UserWarning')

REGION, EVERYWHERE = [-1, -1, 95, 999], [-999, -999, 999, 999]  # the left half of 192 pixels, and all
INSIDE, OUTSIDE = [18, 30, 75, 93], [115, 22, 170, 88]
QUICK = ('retinanet', 'fcos', 'rtmdet', 'yolof', 'faster_rcnn', 'yolox', 'detr')
DENSE = ('retinanet', 'fcos', 'rtmdet', 'yolof', 'atss', 'gfl', 'vfnet', 'tood', 'yolox', 'centernet', 'autoassign')


def kinds(names):
    return [pytest.param(name, marks=() if name in QUICK else pytest.mark.long) for name in names]


@pytest.fixture(autouse=True)
def what_vfnet_and_tood_need(monkeypatch):
    def deform(x, offset, weight, stride, padding, dilation, *_):
        return torchvision.ops.deform_conv2d(x.float(), offset.float(), weight.float(), None, stride, padding, dilation)

    monkeypatch.setattr('mmcv.ops.deform_conv.deform_conv2d', deform)
    monkeypatch.setattr(tood_head, 'deform_conv2d', deform)
    supply_epoch()


def stock_and_ours(kind):
    stock = zoo.build(zoo.settings(kind))
    ours = copy.deepcopy(stock)
    mask_ignore_regions(ours)
    return stock, copy.deepcopy(ours)  # a copy must use its own layers and no other's


def output_gradients(detector, path, *labels):
    """The outputs of a head, each with its gradient."""
    outputs = []

    def keep(output):
        outputs.append(output.detach().requires_grad_())
        return outputs[-1]

    def hook(_module, _inputs, returned):
        return apply_to(returned, torch.is_tensor, keep)

    with detector.get_submodule(path).register_forward_hook(hook):
        zoo.total_loss(detector, *labels).backward()
    return outputs


@pytest.mark.parametrize('kind', kinds(DENSE))
def test_a_dense_head_loses_the_gradient_of_the_background_in_a_region_and_no_other(kind):
    labels = ([INSIDE, OUTSIDE], [REGION]), ([], [REGION]), ([OUTSIDE], [])
    stock, ours = stock_and_ours(kind)
    expected = output_gradients(stock, 'bbox_head', *((boxes, []) for boxes, _ in labels))
    found = output_gradients(ours, 'bbox_head', *labels)
    levels = len({output.shape[2:] for output in found})
    scores = slice(-levels, None) if kind == 'yolox' else slice(levels)
    raised = 0
    for before, after in zip(*([output.grad for output in own[scores]] for own in (expected, found)), strict=True):
        if (width := before.shape[3]) < 6:
            continue  # too coarse to have a half
        left, right = slice(width // 2), slice(width // 2, None)
        assert before[1, ..., left].all()
        assert not after[1, ..., left].any()
        assert not after[0, :, :, :1].any() or kind == 'yolof'  # left of the object; YOLOF's anchors are that coarse
        assert torch.equal(after[0] < 0, before[0] < 0)  # the scores that an object raises
        torch.testing.assert_close(after[0][before[0] < 0], before[0][before[0] < 0])
        torch.testing.assert_close(after[2], before[2])
        if kind != 'yolof':  # which also spares an anchor that predicts the region
            torch.testing.assert_close(after[..., right], before[..., right])
        raised += int((after[0, ..., left] < 0).sum())
    assert raised or kind in ('gfl', 'vfnet', 'tood', 'rtmdet')  # their targets are IoUs, which start below the scores


@pytest.mark.parametrize('kind', kinds(zoo.CONFIGS))
def test_every_detector_is_silenced_by_a_region_and_is_stock_without_one(kind):
    stock, ours = stock_and_ours(kind)
    labels = ([INSIDE, OUTSIDE], []), ([], [])
    assert torch.equal(zoo.total_loss(ours, *labels), zoo.total_loss(stock, *labels))
    assert 0 < zoo.total_loss(ours, *[([INSIDE], [EVERYWHERE])] * 2) != zoo.total_loss(stock, *[([INSIDE], [])] * 2)
    with autocast('bf16'):
        silent = zoo.total_loss(placed(ours), *[([], [EVERYWHERE])] * 2)
        found = ours.eval()(**zoo.batch(ours, ([], []), height=256, width=256), mode='predict')
    assert silent < 1e-20
    assert found[0].pred_instances.bboxes.dtype == torch.float32
    require_trainable(stock, kind)


@pytest.mark.parametrize(('kind', 'path'), [('faster_rcnn', 'bbox_head'), ('cascade_rcnn', 'bbox_head.2')])
def test_an_roi_in_a_region_trains_only_if_it_is_on_an_object(kind, path):
    _, ours = stock_and_ours(kind)
    rois, extractor = [], ours.get_submodule('roi_head.' + path.replace('head', 'roi_extractor'))
    extractor.register_forward_pre_hook(lambda _module, inputs: rois.append(inputs[1]))
    scores, _ = output_gradients(ours, f'roi_head.{path}', ([OUTSIDE], []), ([INSIDE], [REGION]), ([], [REGION]))
    image, boxes = rois[0][:, 0], rois[0][:, 1:]
    overlap = torchvision.ops.box_iou(boxes, torch.tensor([INSIDE]).float())[:, 0]
    on_object = (image == 1) & (overlap >= (0.7 if kind == 'cascade_rcnn' else 0.5))
    in_region = (image > 0) & ((boxes[:, 0] + boxes[:, 2]) / 2 < REGION[2])
    assert (in_region & on_object).any()
    assert torch.equal(scores.grad.any(dim=1), ~in_region | on_object)


def test_a_query_in_a_region_trains_only_if_it_is_matched():
    _, ours = stock_and_ours('detr')
    ours.bbox_head.fc_reg.weight.data[0] *= 30  # spreads the queries over the image
    scores, boxes = output_gradients(ours, 'bbox_head', ([INSIDE], [[0, 0, 192, 128]]), ([], [REGION]), ([], []))
    trained, matched = scores.grad.any(dim=3), boxes.grad.any(dim=3)
    assert matched[:, 0].sum(dim=1).tolist() == [1, 1]
    assert torch.equal(trained[:, 0], matched[:, 0])
    assert torch.equal(trained[:, 1], boxes[:, 1, :, 0] * 192 >= REGION[2])
    assert trained[:, 2].all()


@pytest.mark.long
@pytest.mark.parametrize('kind', ['ssd', 'ddq'])
def test_a_loss_that_needs_a_box_to_train_any_background_trains_none_in_a_region(kind):
    labels = [([INSIDE], [EVERYWHERE])] * 2
    scores, *_ = outputs = output_gradients(stock_and_ours(kind)[1], 'bbox_head', *labels)
    if kind == 'ddq':  # its last queries are the dense ones
        assert torch.equal(*(output.grad[:, :, -30:].any(dim=3) for output in outputs))
    else:
        assert torch.equal(scores.grad.any(dim=1), outputs[len(outputs) // 2].grad.any(dim=1))


def test_an_assigners_own_threshold_drops_no_object_and_every_weight_keeps_a_gradient_for_ddp():
    model = zoo.settings('faster_rcnn')
    for stage in ('rpn', 'rcnn'):
        model['train_cfg'][stage]['assigner']['ignore_iof_thr'] = 0.5
    detector = placed(zoo.build(model))
    assert detector(**zoo.batch(detector, ([INSIDE], [EVERYWHERE])), mode='loss')['loss_rpn_bbox'] > 0
    zoo.total_loss(detector, ([], [EVERYWHERE])).backward()
    assert all(weight.grad is not None and not weight.grad.any() for weight in detector.parameters())


@MODELS.register_module(force=True)
class BackgroundEverywhereHead(RetinaHead):
    def loss_by_feat(self, scores, *args):
        return dict(super().loss_by_feat(scores, *args), loss_prior=scores[0].sigmoid().mean())


def test_a_head_that_trains_regions_as_background_is_refused_by_name_if_the_run_has_any():
    model = zoo.settings('retinanet')
    model['bbox_head']['type'] = 'BackgroundEverywhereHead'
    with pytest.raises(UserError, match=r'mine\.py cannot be the --model: its BackgroundEverywhereHead would not ign'):
        require_trainable(zoo.build(model), 'mine.py')
    require_trainable(zoo.build(model), 'mine.py', ignore_regions=False)
