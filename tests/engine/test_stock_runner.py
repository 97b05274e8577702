"""The plugin's parts in MMDetection's own configs, data set, loop and runner."""

import json
from itertools import pairwise

import pytest
import torch
from mmengine.config import Config
from mmengine.runner import Runner

from mmnight.datasets.styles import StyleBank
from mmnight.errors import UserError
from tests.cluster import jobs, stock_job
from tests.support import changed, components, cyclic_rates, weights, write_json


@pytest.fixture
def stock_config(scenes, tmp_path):
    frames = json.loads((scenes / 'labels/bdd100k_labels_images_train.json').read_text())[:4]
    coco = dict(
        images=[dict(id=i, file_name=frame['name'], width=224, height=128) for i, frame in enumerate(frames)],
        annotations=[dict(id=i, image_id=i, category_id=3, bbox=[20, 30, 60, 40], area=2400) for i in range(4)],
        categories=[dict(id=3, name='car')],
    )
    write_json(tmp_path / 'coco.json', coco)
    (tmp_path / 'stock.py').write_text(f"""
_base_ = 'mmdet::retinanet/retinanet_r18_fpn_1x_coco.py'
custom_imports = dict(imports=['mmnight.plugin'])
model = dict(
    backbone=dict(base_channels=8, init_cfg=None),
    neck=dict(in_channels=[8, 16, 32, 64], out_channels=8),
    bbox_head=dict(in_channels=8, feat_channels=8, stacked_convs=1))
train_dataloader = dict(num_workers=0, persistent_workers=False, dataset=dict(
    data_root=None, ann_file={str(tmp_path / 'coco.json')!r},
    data_prefix=dict(img={str(scenes / 'images/100k/train')!r}),
    pipeline=[
        dict(type='LoadImageFromFile'),
        dict(type='LoadAnnotations'),
        dict(type='FourierStyleTransform', styles={str(scenes)!r}, betas=(0.01, 0.05), prob=1.0),
        dict(type='PackDetInputs')]))
custom_hooks = [dict(type='ContrastiveEWCHook', styles={str(scenes)!r}, pairs=3, size=(64, 64), fisher_images=2)]
train_cfg = dict(max_epochs=1)
val_cfg = val_dataloader = val_evaluator = None
work_dir = {str(tmp_path / 'run')!r}
""")
    return Config.fromfile(tmp_path / 'stock.py')


def hook_of(runner):
    (hook,) = [hook for hook in runner.hooks if type(hook).__name__ == 'ContrastiveEWCHook']
    return hook


def test_they_train_and_resume(stock_config, monkeypatch):
    stylise, shapes = StyleBank.stylise, []
    monkeypatch.setattr(
        StyleBank, 'stylise', lambda self, image, *draw: shapes.append(image.shape) or stylise(self, image, *draw)
    )
    first = Runner.from_cfg(stock_config)
    assert type(first) is Runner
    first.train()
    assert len(shapes) == 2 + 2 * (2 + 3)  # Fisher's images, then two batches and their pairs
    assert all(0 < loss < 4 for loss in first.message_hub.get_scalar('train/loss_cl').data[0])
    learner = hook_of(first).learner
    assert changed(learner.encoder.neck.state_dict(), first.model.neck.state_dict())
    assert sum(fisher.sum() for fisher in learner.ewc.fisher) > 0

    stock_config.resume = True
    second = Runner.from_cfg(stock_config)
    second.train()  # nothing is left to do
    for part in ('siamese', 'ewc'):
        assert not changed(getattr(learner, part).state_dict(), getattr(hook_of(second).learner, part).state_dict())


@pytest.mark.parametrize('hook', ['two_way', 'decoder', 'stages'])
def test_the_hooks_keep_two_ranks_equal(stock_config, tmp_path, hook):
    if hook == 'stages':
        stages = [dict(train=['bbox_head'], plateau=dict(window=1, min_gain=0.9)), dict(train=['neck'])]
        stock_config.custom_hooks = [dict(type='GradualUnfreezeHook', stages=stages)]
    else:
        stock_config.custom_hooks[0].update(update=hook, pairs=4)
    stock_config.train_cfg.max_epochs = 4
    stock_config.dump(tmp_path / 'two.py')
    ranks = jobs.start([tmp_path / 'two.py'], tmp_path / 'log', ranks=2, work=stock_job.train)
    assert jobs.statuses(ranks) == [0, 0], (tmp_path / 'log').read_text()
    assert (tmp_path / 'run/compared').exists()
    assert changed(*(weights(tmp_path / 'run', f'epoch_{epoch}.pth') for epoch in (3, 4)))


def test_a_variant_with_no_detection_step_is_refused_by_name(stock_config):
    stock_config.custom_hooks[0].update(update='average')
    with pytest.raises(UserError, match=r"update='average'.*cannot skip"):
        Runner.from_cfg(stock_config).train()


def test_a_new_head_gradual_unfreezing_and_cyclic_rates_train_and_resume(stock_config, smoke, tmp_path):
    source = smoke('faster_rcnn_bdd').work_dir
    config, head = stock_config, 'roi_head.domain_heads.mine'
    config.model = Config.fromfile(source / 'config.py').model
    domains = [dict(name='old', classes=list('abcdefghij')), dict(name='mine', classes=['car'])]
    config.model.roi_head.update(type='DomainHeadRoIHead', domains=domains, default_domain='mine')
    config.train_dataloader.dataset.metainfo = dict(classes=['car'])
    config.load_from = str(source / 'model.pth')
    config.optim_wrapper.update(
        constructor='PerLayerLRConstructor', paramwise_cfg=dict(rates={head: 1e-3, 'neck': 1e-4})
    )
    config.param_scheduler = [dict(type='TriangularLR', max_lr=6e-3, half_cycle=2, by_epoch=False)]
    stages = [dict(train=[head], end_epoch=1), dict(train=['rpn_head'], end_iter=4), dict(train=['neck'])]
    config.custom_hooks = [dict(type='GradualUnfreezeHook', stages=stages)]
    config.train_cfg.max_epochs = 3

    runner = Runner.from_cfg(config)
    runner.train()
    states = [weights(source), *(weights(tmp_path / 'run', f'epoch_{epoch}.pth') for epoch in (1, 2, 3))]
    moved = [components(changed(old, {name: new[name] for name in old})) for old, new in pairwise(states)]
    assert moved == [set(), {'mine', 'rpn_head'}, {'mine', 'rpn_head', 'neck'}]
    expected = cyclic_rates(1e-4, 6e-3, 2, 6)
    assert runner.message_hub.get_scalar('train/neck_lr').data[0] == pytest.approx(expected)

    config.update(resume=True, load_from=str(tmp_path / 'run/epoch_2.pth'), work_dir=str(tmp_path / 'resumed'))
    runner = Runner.from_cfg(config)
    runner.train()
    assert components(changed(states[2], weights(tmp_path / 'resumed', 'epoch_3.pth'))) == moved[2]
    assert runner.message_hub.get_scalar('train/neck_lr').data[0] == pytest.approx(expected)


def test_our_weights_load_into_stock_yolof_and_detect_the_same(burn_in, scenes):
    from mmdet.apis import inference_detector, init_detector

    stock = {'model.bbox_head.type': 'YOLOFHead'}
    detector = init_detector(str(burn_in / 'config.py'), str(burn_in / 'model.pth'), 'random', 'cpu', stock)
    assert detector.dataset_meta['classes'][:3] == ['person', 'rider', 'car']
    ours = [result for result in json.loads((burn_in / 'predictions/day.json').read_text()) if result['image_id'] == 1]
    found = inference_detector(detector, str(scenes / 'images/100k/val' / ours[0]['file_name'])).pred_instances
    torch.testing.assert_close(found.scores[:10], torch.tensor([result['score'] for result in ours[:10]]))
