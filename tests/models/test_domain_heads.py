import copy

import pytest
import torch
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmengine.config import ConfigDict
from mmengine.registry import init_default_scope
from mmengine.structures import InstanceData

from mmnight.config.flags import Flags
from mmnight.config.recipe import Recipe
from mmnight.errors import UserError
from tests.support import changed

HEADS = {'a': ['x', 'y', 'z'], 'b': ['u'], 'c': ['v', 'w']}


def build(config, heads):
    init_default_scope('mmdet')
    options = {'model.train_cfg.rcnn.sampler': dict(num=400, pos_fraction=0.5)}  # all RoIs, so no random choice
    return MODELS.build(
        ConfigDict(Recipe.load(config, Flags(preset='smoke', options=options)).resolve(heads)['model'])
    ).eval()


@pytest.fixture
def detector():
    torch.manual_seed(0)
    return build('domain_head_bdd2idd', HEADS)


def stock_twin(detector, domain):
    """A stock Faster R-CNN with the shared weights and one domain's head."""
    twin = build('faster_rcnn_bdd', {domain: HEADS[domain]})
    own = '' if domain == 'a' else f'domain_heads.{domain}.'
    weights = detector.state_dict()
    twin.load_state_dict({name: weights[name.replace('roi_head.', f'roi_head.{own}')] for name in twin.state_dict()})
    return twin


def samples(domains):
    meta = dict.fromkeys(['img_shape', 'pad_shape', 'ori_shape'], (64, 64)) | dict(scale_factor=(1.0, 1.0))
    truth = InstanceData(bboxes=torch.tensor([[8.0, 8, 40, 30]]), labels=torch.tensor([0]))
    return [DetDataSample(metainfo=dict(meta, domain=domain), gt_instances=copy.deepcopy(truth)) for domain in domains]


def test_a_mixed_batch_detects_as_a_stock_detector_for_each_domain(detector):
    images, domains = torch.randn(4, 3, 64, 64), 'bacb'
    with torch.no_grad():
        results = detector.predict(images, samples(domains))
        for image, domain, result in zip(images, domains, results, strict=True):
            (expected,) = stock_twin(detector, domain).predict(image[None], samples(domain))
            assert len(expected.pred_instances)
            torch.testing.assert_close(
                result.pred_instances.to_dict(), expected.pred_instances.to_dict(), atol=1e-3, rtol=1e-4
            )


def test_a_mixed_batchs_loss_weighs_each_head_by_its_images_and_an_idle_head_gets_no_gradient(detector):
    images = torch.randn(3, 3, 64, 64)
    losses = detector.loss(images, samples('cac'))
    a, c = (
        stock_twin(detector, 'a').loss(images[1:2], samples('a')),
        stock_twin(detector, 'c').loss(images[::2], samples('cc')),
    )
    for name in ('loss_cls', 'loss_bbox'):
        torch.testing.assert_close(losses[name], a[name] / 3 + c[name] * 2 / 3)
    losses['loss_cls'].backward()
    assert all(weight.grad is None for weight in detector.roi_head.domain_heads['b'].parameters())
    assert detector.roi_head.domain_heads['c'].bbox_head.fc_cls.weight.grad.any()


def test_a_plain_checkpoint_is_the_source_and_new_heads_start_from_its_fc_layers(detector):
    plain = build('faster_rcnn_bdd', {'a': HEADS['a']})
    detector.load_state_dict(plain.state_dict())
    assert not changed(stock_twin(detector, 'a').state_dict(), plain.state_dict())
    for head in detector.roi_head.domain_heads.values():
        assert not changed(head.bbox_head.shared_fcs.state_dict(), plain.roi_head.bbox_head.shared_fcs.state_dict())


def test_a_head_that_is_only_partly_there_is_not_new(detector):
    weights = detector.state_dict()
    del weights['roi_head.domain_heads.b.bbox_head.fc_cls.weight']
    with pytest.raises(RuntimeError, match='Missing key'):
        detector.load_state_dict(weights)


def test_an_unknown_domain_is_named(detector):
    with pytest.raises(UserError, match=r'heads for a, b, c.*domain d'):
        detector.predict(torch.randn(1, 3, 64, 64), samples('d'))
