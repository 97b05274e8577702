"""The second paper's configs, end to end."""

import json
import shutil
from unittest.mock import ANY

import pytest
import torch
from pycocotools.coco import COCO

from mmnight import apis
from mmnight.config.files import SHIPPED
from mmnight.engine.train_loop import TrainLoop
from mmnight.errors import UserError
from tests.support import changed, components, cyclic_rates, logged, weights

# BN that gathers statistics everywhere, so that frozen buffers would show any leak.
LIVE_BN = {'model.backbone.norm_eval': False, 'model.neck.norm_cfg': dict(type='BN')}


@pytest.fixture(scope='module')
def adapt(smoke, countries):
    return lambda config, name=None, options=None, **flags: smoke(
        config, name, options, **dict(targets=[f'east={countries["east"]}']) | flags
    )


@pytest.fixture(scope='module')
def source(smoke):
    return smoke('faster_rcnn_bdd').work_dir


def moved(after, before):
    """The components that differ. Any head that `before` lacks is left out."""
    return components(changed({name: after[name] for name in before}, before))


def predictions(run, domain):
    text = (run / f'predictions/{domain}.json').read_text()
    assert json.loads(text)
    return text


@pytest.mark.parametrize('precision', ['fp32', 'bf16'])
def test_after_head_only_training_every_source_tensor_and_prediction_is_bit_identical(smoke, adapt, precision):
    before = smoke('faster_rcnn_bdd', f'live-{precision}', LIVE_BN, precision=precision).work_dir
    flags = dict(from_checkpoint=before / 'model.pth', precision=precision)
    after = adapt('domain_head_bdd2idd', f'live-head-{precision}', LIVE_BN, **flags).work_dir
    assert not moved(weights(after), weights(before))
    assert predictions(after, 'bdd') == predictions(before, 'bdd')


@pytest.mark.parametrize(
    ('config', 'parent', 'trained', 'scored'),
    [
        ('unfreeze_rpn_bdd2idd', 'domain_head_bdd2idd', {'east', 'rpn_head'}, 3),
        ('unfreeze_rpn_wide_bdd2idd', 'domain_head_bdd2idd', {'east', 'rpn_head'}, 5),
        ('unfreeze_rpn_fpn_bdd2idd', 'domain_head_bdd2idd', {'east', 'rpn_head', 'neck'}, 4),
        ('finetune_bdd2idd', 'faster_rcnn_bdd', {'rpn_head', 'neck', 'backbone'}, 2),
    ],
)
def test_each_config_changes_what_it_names_and_reports_gains_and_losses(adapt, config, parent, trained, scored):
    before, after = adapt(parent), adapt(config)
    assert moved(weights(after.work_dir), weights(before.work_dir)) == trained
    assert logged(after.work_dir, 'bdd/AP50')[0] == before.metrics['bdd']['AP50']
    (log,) = after.work_dir.glob('*/*.log')
    lines = [line for line in log.read_text().splitlines() if 'against the starting weights' in line]
    assert len(lines) == 2 * (scored - 1)
    now, start = after.metrics['bdd']['AP50'], before.metrics['bdd']['AP50']
    assert f'bdd: AP50 {now:.1f} ({now - start:+.1f})' in lines[-2]


def test_each_stage_changes_its_own_components_buffers_included_at_cyclic_rates(smoke, adapt):
    before = smoke('faster_rcnn_bdd', 'live-fp32', LIVE_BN).work_dir / 'model.pth'
    stages = [
        dict(train=['head'], end_epoch=1),
        dict(train=['rpn_head'], end_iter=4),
        dict(train=['neck'], plateau=dict(window=1, min_gain=0.99)),  # ends after its second window
        dict(train=['backbone.layer4']),
    ]
    options = LIVE_BN | {'stages': stages, 'train_cfg': dict(epoch_iters=2, max_epochs=4), 'schedule.half_cycle': 3}
    options['default_hooks'] = dict(logger=dict(interval=1), checkpoint=dict(interval=1, max_keep_ckpts=0))
    run = adapt('gradual_bdd2idd', 'stages', options, from_checkpoint=before).work_dir
    states = [weights(run, f'iter_{step}.pth') for step in range(1, 9)]
    assert not moved(states[0], weights(before.parent))
    head, rpn, neck = {'east'}, {'east', 'rpn_head'}, {'east', 'rpn_head', 'neck'}
    assert list(map(moved, states[1:], states)) == [head, rpn, rpn, neck, neck, *[neck | {'backbone'}] * 2]
    in_backbone = [name for name in changed(states[0], states[-1]) if name.startswith('backbone')]
    assert {name.split('.')[1] for name in in_backbone} == {'layer4'}
    assert 'backbone.layer4.0.bn1.running_mean' in in_backbone

    for path, low in {'roi_head.domain_heads.east': 1e-3, 'rpn_head': 4e-4, 'neck': 2e-4, 'default': 1e-3}.items():
        assert logged(run, f'{path}_lr') == pytest.approx(cyclic_rates(low * 0.15, 6e-3 * 0.15, 3, 8), rel=1e-9)


@pytest.mark.parametrize('stop', [3, 5, 7])
def test_gradual_unfreezing_resumes_to_the_same_weights(adapt, source, monkeypatch, stop):
    unbroken, run_iter = adapt('gradual_bdd2idd').work_dir, TrainLoop._run_iter
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(TrainLoop, '_run_iter', lambda loop, batch: 1 / (loop.iter - stop) and run_iter(loop, batch))
        adapt('gradual_bdd2idd', f'gradual-{stop}')
    resumed = adapt('gradual_bdd2idd', f'gradual-{stop}').work_dir
    assert not changed(weights(resumed), weights(unbroken))
    metas = [torch.load(run / 'model.pth', weights_only=True)['meta'] for run in (resumed, unbroken)]
    assert metas[0]['start_scores'] == metas[1]['start_scores'] != {}


def test_three_domains_train_in_turn_and_each_is_scored_by_its_own_head(
    adapt, source, countries, scenes, runs, tmp_path
):
    second = adapt('domain_head_bdd2idd').work_dir
    config = tmp_path / 'third.py'
    config.write_text(
        "_base_ = 'domain_head_bdd2idd.py'\nstart_from = 'domain_head_bdd2idd'\n"
        f"targets = dict(south=dict(path='{countries['south']}'))"
    )
    east, south = (f'{name}={path}' for name, path in countries.items())
    by_config = adapt(config, 'third by config', targets=[east, south])
    by_flags = adapt('domain_head_bdd2idd', 'third by flags', targets=[south], from_checkpoint=second / 'model.pth')
    for third in (by_config, by_flags):
        classes = {name: sorted(scores['per_class']) for name, scores in third.metrics.items()}
        assert (len(classes.pop('bdd')), classes) == (
            10,
            dict(east=['lorry', 'rickshaw', 'walker'], south=['sign', 'ute']),
        )
        assert not moved(weights(third.work_dir), weights(second))
        assert predictions(third.work_dir, 'bdd') == predictions(source, 'bdd')
        assert predictions(third.work_dir, 'east') == predictions(second, 'east')
    assert predictions(by_config.work_dir, 'south') == predictions(by_flags.work_dir, 'south')

    truth = COCO(countries['south'] / 'annotations/instances_val2017.json')
    found = truth.loadRes(str(by_flags.work_dir / 'predictions/south.json')).anns.values()  # under the file's own ids
    assert {(truth.cats[r['category_id']]['name'], r['category_name']) for r in found} == {('sign',) * 2, ('ute',) * 2}


def test_two_new_domains_train_together_in_mixed_batches(adapt, source, countries):
    run = adapt('domain_head_bdd2idd', 'together', targets=[f'{name}={path}' for name, path in countries.items()])
    assert moved(weights(run.work_dir), weights(run.work_dir, 'iter_4.pth')) == {'east', 'south'}


def test_adaptation_needs_no_source_data_and_a_stock_checkpoint_will_do(adapt, source, scenes, tmp_path, monkeypatch):
    expected = weights(adapt('domain_head_bdd2idd').work_dir)
    classes = torch.load(source / 'model.pth', weights_only=True)['meta']['classes']
    stock = dict(state_dict=weights(source), meta=dict(dataset_meta=dict(classes=classes), cfg='raise SystemExit'))
    torch.save(stock, tmp_path / 'stock.pth')
    only_val = shutil.copytree(scenes, tmp_path / 'only val', ignore=shutil.ignore_patterns('*train*'))
    monkeypatch.chdir(tmp_path)
    for data, domains in ((only_val, ['bdd', 'east']), (None, ['east'])):
        run = adapt('domain_head_bdd2idd', f'stock-{len(domains)}', source=data, from_checkpoint=tmp_path / 'stock.pth')
        assert list(run.metrics) == domains
        assert not changed(weights(run.work_dir), expected)
    with pytest.raises(UserError, match=r'(?s)no data set at data/bdd100k.*--from'):
        adapt('domain_head_bdd2idd', 'no parent', source=None)


def test_a_class_map_is_applied_reported_and_remembered(adapt, countries, scenes, tmp_path, caplog):
    (tmp_path / 'classes.yaml').write_text('vehicle: [lorry, rickshaw]')
    with caplog.at_level('INFO', 'mmnight'):
        run = adapt('domain_head_bdd2idd', 'mapped', classes=tmp_path / 'classes.yaml')
    assert list(run.metrics['east']['per_class']) == ['vehicle']
    assert "dropped class 'walker': " in caplog.text
    assert "dropped class 'lorry'" not in caplog.text
    scored = apis.score(countries['east'], run.work_dir / 'predictions/east.json', classes=tmp_path / 'classes.yaml')
    assert dict(scored, routed=ANY) == run.metrics['east']

    flags = dict(
        config='domain_head_bdd2idd',
        checkpoint=run.work_dir / 'model.pth',
        source=scenes,
        preset='smoke',
        precision='fp32',
    )
    assert apis.test(targets=[f'east={countries["east"]}'], work_dir=tmp_path / 'test', **flags).metrics == run.metrics
    with pytest.raises(UserError, match=r"no head for the domain 'west'\. It has: east"):
        apis.test(targets=[f'west={countries["east"]}'], work_dir=tmp_path / 'west', **flags)


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        ({'stages': [dict(train=['rpn'])]}, "A stage names 'rpn'"),
        ({'stages': [dict(train=['head']), dict(train=['neck'])]}, 'Each stage needs an end'),
        ({'stages': [dict(train=['backbone.conv1'])], 'model.backbone.frozen_stages': 0}, 'own config freezes'),
        ({'rates.fpn': (1e-4, 1e-3)}, "rates names 'fpn'"),
        ({'rates.neck': 1e-4}, 'Expected `array`.*rates'),
    ],
)
def test_a_mistake_in_stages_or_rates_is_caught_by_a_dry_run(adapt, options, message):
    with pytest.raises(UserError, match=message):
        adapt('domain_head_bdd2idd', 'mistake', options, dry_run=True)


def test_the_examples_run_with_users_own_formats(smoke, countries, scenes, tmp_path, caplog):
    for path in sorted(scenes.glob('images/100k/train/*'))[10:]:
        shutil.copy(path, tmp_path)
    with caplog.at_level('INFO', 'mmnight'):
        night = smoke(SHIPPED / 'examples/my_night.py', 'my night', source=countries['east'], targets=[tmp_path])
    assert list(night.metrics['day']['per_class']) == ['lorry', 'rickshaw', 'walker']
    assert (night.metrics['day']['images'], night.metrics['night']['AP50']) == (3, None)
    assert 'night cannot be scored without labels' in caplog.text
    with pytest.raises(UserError, match='does not say which of its frames are night'):
        smoke('cl_ewc_2w_bdd', 'no night', source=countries['east'])

    options = {'targets.my_country.classes': {'_delete_': True, 'car': ['ute']}}
    country = smoke(SHIPPED / 'examples/my_country.py', 'my country', options, targets=[countries['south']])
    assert list(country.metrics['my_country']['per_class']) == ['car']
