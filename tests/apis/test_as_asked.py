"""Whatever passes a dry run then trains what was asked for."""

import shutil

import cv2
import numpy as np
import pytest
import torch

from mmnight import apis
from mmnight.apis.chain import plan
from mmnight.config.flags import Flags
from mmnight.config.recipe import Recipe
from mmnight.datasets import night_synthesis, styles, views
from mmnight.engine.train_loop import TrainLoop
from mmnight.errors import UserError
from tests import formats
from tests.support import changed, edited_copy, weights
from tests.teams import nights

LOAD = [dict(type='LoadFrame'), dict(type='LoadAnnotations')]
PACK = dict(type='PackDetInputs')
ALWAYS_DRAWN = {'synthesis.prob': 1}


@pytest.fixture
def train(scenes, burn_in, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    usual = dict(source=scenes, preset='smoke', precision='fp32', from_checkpoint=burn_in / 'model.pth')
    return lambda config, options=None, **flags: apis.train(config, cfg_options=options, **usual | flags)


def folder(path, images):
    path.mkdir()
    for number, image in enumerate(images):
        cv2.imwrite(str(path / f'{number}.jpg'), image)
    return path


def days(count, seed):
    return [image for _, image, _ in formats.draw(count, seed)]


def spy(monkeypatch, module, name):
    calls, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *args, **kwargs: calls.append(args) or function(*args, **kwargs))
    return calls


@pytest.mark.parametrize(('config', 'reader', 'second'), [('night_bdd', views, 1), ('cl_ewc_2w_bdd', styles, 8)])
def test_every_unlabelled_target_trains(train, tmp_path, monkeypatch, config, reader, second):
    first, other = folder(tmp_path / 'first', nights(8, 1)), folder(tmp_path / 'other', nights(second, 2))
    read = spy(monkeypatch, reader, 'read_image')
    train(config, targets=[f'a={first}', f'b={other}'])
    assert {path.split('/')[-2] for (path,) in read} == {'first', 'other'}


def test_adapters_refuse_a_target_that_they_would_not_learn(train, tmp_path):
    targets = [f'{name}={folder(tmp_path / name, nights(2, seed))}' for seed, name in enumerate('ab')]
    with pytest.raises(UserError, match='a would not be trained on'):
        train('night_adapters_bdd', targets=targets, dry_run=True)


def test_a_method_that_would_never_act_is_refused(train, countries):
    with pytest.raises(UserError, match='never start: its warm-up takes 4 iterations, and the run 4'):
        train('night_bdd', {'self_training.warmup': 4}, dry_run=True)
    with pytest.raises(UserError, match='ContrastiveEWCHook would never act'):
        train('cl_ewc_2w_bdd', {'train_cfg.max_iters': 0}, dry_run=True)
    flags = dict(targets=[f'east={countries["east"]}'], from_checkpoint=None, dry_run=True)
    with pytest.raises(UserError, match=r'neck might never train.*until iteration 8'):
        train('gradual_bdd2idd', {'train_cfg.max_epochs': 8}, **flags)


def test_iters_scales_the_warm_ups_the_horizons_and_the_decay(scenes, tmp_path):
    flags = Flags(source=scenes, iters=2000, options={'self_training.memory': 77, 'model.backbone.init_cfg': None})
    parent, run = plan(Recipe.load('night_bdd', flags), tmp_path / 'run', None, resume=False)
    (hook,) = run.config['custom_hooks']
    assert (parent.config['train_cfg']['max_iters'], run.config['train_cfg']['max_iters']) == (20_000, 2000)
    assert (hook['warmup'], hook['window'], hook['memory']) == (300, 300, 77)
    assert [(step.get('begin'), step['end']) for step in run.config['param_scheduler']] == [(None, 214), (214, 2001)]


def test_iters_keeps_every_stage_of_a_run_that_counts_epochs(smoke, train, countries):
    start = smoke('faster_rcnn_bdd').work_dir
    flags = dict(targets=[f'east={countries["east"]}'], from_checkpoint=start / 'model.pth')
    run = train('gradual_bdd2idd', iters=25, **flags).work_dir
    assert torch.load(run / 'iter_25.pth')['gradual_unfreeze']['stage'] == 2
    with pytest.raises(UserError, match='both set'):
        train('gradual_bdd2idd', {'train_cfg.max_epochs': 3}, iters=25, **flags)


def test_a_class_with_no_boxes_is_not_unlearnt_unasked(train, scenes, tmp_path):
    def drop_trucks(frames):
        for frame in frames:
            frame['labels'] = [label for label in frame['labels'] if label['category'] != 'truck']

    with pytest.raises(UserError, match='detects truck, which training would make it forget'):
        train('day_longer_bdd', source=(fewer := edited_copy(scenes, tmp_path / 'fewer', drop_trucks)))
    with pytest.raises(UserError, match='detects truck, traffic light, traffic sign, which'):
        train('day_longer_bdd', {'source.classes': ['car', 'person']})
    run = train('day_longer_bdd', dict(forget='truck'), source=fewer)
    train('day_longer_bdd', source=fewer, from_checkpoint=run.work_dir / 'model.pth', work_dir='next', dry_run=True)


@pytest.mark.parametrize(
    ('config', 'steps', 'message'),
    [
        ('night_bdd', [dict(type='Resize', scale=(160, 96), keep_ratio=True)], 'has NightSynthesis, which would never'),
        ('fourier_ft_bdd', [dict(type='Resize', scale=(160, 96), keep_ratio=True)], 'has FourierStyleTransform'),
        ('day_longer_bdd', [dict(type='Resize', scale=(1600, 960), keep_ratio=True)], '10 times as large'),
        ('day_longer_bdd', [dict(type='Mosaic')], 'pipeline fails on a training frame'),
    ],
)
def test_a_pipeline_that_drops_the_method_or_the_scale_is_refused(train, config, steps, message):
    with pytest.raises(UserError, match=message):
        train(config, {'train_dataloader.dataset.pipeline': [*LOAD, *steps, PACK]}, dry_run=True)


def test_transforms_join_the_methods_steps(train, smoke, monkeypatch):
    darkened = spy(monkeypatch, night_synthesis, 'nightfall')
    run = train('night_synthesis_bdd', {'pipeline.transforms': [dict(type='PhotoMetricDistortion')]})
    assert darkened
    assert changed(weights(run.work_dir), weights(smoke('night_synthesis_bdd').work_dir))


def test_synthetic_night_needs_a_dark_target_unless_it_is_forced(train, tmp_path, monkeypatch):
    darkened, targets = spy(monkeypatch, night_synthesis, 'nightfall'), [folder(tmp_path / 'fog', days(3, 9))]
    train('night_bdd', ALWAYS_DRAWN, targets=targets)
    assert not darkened
    train('night_bdd', {'synthesis.always': True} | ALWAYS_DRAWN, targets=targets, work_dir='forced')
    assert darkened
    with pytest.raises(UserError, match='would do nothing: no target is dark'):
        train(
            'night_synthesis_bdd',
            targets=[
                formats.write_coco(
                    tmp_path / 'b',
                    dict(val=formats.draw(2, 9)),
                    ['car', 'truck', 'person', 'traffic light', 'traffic sign'],
                )
            ],
        )


@pytest.mark.parametrize(
    'options', [dict(train_on='all'), {'source.bdd.timeofday': None}], ids=['a domain', 'mixed in']
)
def test_synthetic_night_leaves_real_night_alone(train, monkeypatch, options):
    darkened = spy(monkeypatch, night_synthesis, 'nightfall')
    train('night_bdd', options | ALWAYS_DRAWN)
    assert np.min([pixels.mean() for _, pixels in darkened]) > 70  # drawn nights are under 60


@pytest.mark.parametrize(
    ('config', 'hook'),
    [
        (
            'night_bdd',
            dict(
                type='SelfTrainingHook', unlabelled=None, frame_size=(160, 96), frames=1, window=7, threshold_images=2
            ),
        ),
        ('cl_ewc_2w_bdd', dict(type='ContrastiveEWCHook', contrast=False, fisher_images=1, hidden=8, embedding=4)),
    ],
)
def test_two_hooks_of_one_kind_each_resume(train, monkeypatch, config, hook):
    unbroken, run_iter = train(config, dict(custom_hooks=[hook]), work_dir='unbroken').work_dir, TrainLoop._run_iter

    def stop_at_three(loop, batch):
        if loop.iter == 3:
            raise KeyboardInterrupt
        run_iter(loop, batch)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(TrainLoop, '_run_iter', stop_at_three)
        train(config, dict(custom_hooks=[hook]))
    assert not changed(weights(train(config, dict(custom_hooks=[hook]), resume=True).work_dir), weights(unbroken))


@pytest.mark.parametrize('way', ['its saved config', 'its saved config, with no parent', '--from its parent'])
def test_a_chained_run_resumes_however_its_starting_weights_are_named(train, tmp_path, way):
    run = train('night_bdd', from_checkpoint=None).work_dir
    expected, parent = weights(run), tmp_path / 'work_dirs/day_only_bdd-smoke'
    for name in ('model.pth', 'metrics.json', 'iter_4.pth'):
        (run / name).unlink()
    if way.endswith('no parent'):
        shutil.rmtree(parent)
    if way.startswith('--from'):
        train('night_bdd', from_checkpoint=parent / 'model.pth', resume=True)
    else:
        apis.train(run / 'config.py', work_dir=run, resume=True)
    assert not changed(weights(run), expected)
