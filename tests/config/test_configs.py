import copy
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from mmnight.config.files import SHIPPED, shipped_configs
from mmnight.config.flags import Flags
from mmnight.config.recipe import Recipe
from mmnight.config.schema import RECIPE_KEYS
from mmnight.datasets.readers.bdd import DAY_NIGHT_CLASSES
from mmnight.engine.config_checks import build_detector
from mmnight.errors import UserError

HEADS = {'bdd': DAY_NIGHT_CLASSES, 'idd': ('car', 'autorickshaw')}
CONFIGS = sorted(map(str, [*shipped_configs().values(), *SHIPPED.glob('examples/*.py')]))
CONFIGS.remove(str(SHIPPED / 'night.py'))  # it has no detector


def resolve(name, **flags):
    return Recipe.load(name, Flags(**flags)).resolve(HEADS)


@pytest.mark.parametrize('name', CONFIGS, ids=lambda path: Path(path).stem)
def test_every_config_resolves_at_paper_scale_and_under_each_preset(name):
    recipe = Recipe.load(name, Flags())
    before = copy.deepcopy(recipe.values)
    paper = recipe.resolve(HEADS)
    assert recipe.values == before
    assert not paper.keys() & set(RECIPE_KEYS)
    assert paper['model']['backbone']['depth'] == 50
    with torch.device('meta'):
        build_detector(paper)

    def rates(config):
        yield from (hook['optimizer']['lr'] for hook in config['custom_hooks'] if 'optimizer' in hook)
        yield from config['optim_wrapper'].get('paramwise_cfg', {}).get('rates', {}).values()
        yield from (peak for scheduler in config['param_scheduler'] for peak in scheduler.get('max_lr', {}).values())

    def method(config):
        scaled = ('size', 'frame_size', 'pairs', 'fisher_images', 'hidden', 'embedding', 'optimizer', 'betas')
        scaled += ('frames', 'window', 'warmup', 'memory', 'mosaics', 'threshold_images')
        rate = config['optim_wrapper']['optimizer']['lr']
        return (
            [{key: hook[key] for key in hook if key not in scaled} for hook in config['custom_hooks']],
            [f'{value / rate:.9e}' for value in rates(config)],
            config['train_cfg'].get('max_epochs'),
            config['train_dataloader']['dataset']['domains'],
            [step['type'] for step in config['train_dataloader']['dataset']['pipeline']],
            [scheduler['type'] for scheduler in config['param_scheduler']],
        )

    for preset in ('cpu', 'smoke'):
        assert method(resolve(name, preset=preset)) == method(paper)


def test_the_papers_values():
    burn_in, method = resolve('day_only_bdd'), resolve('cl_ewc_2w_bdd')
    assert (burn_in['train_cfg']['max_iters'], method['train_cfg']['max_iters']) == (20_000, 14_000)
    for config in (burn_in, method):
        assert config['train_dataloader']['batch_size'] == 16
        assert config['optim_wrapper']['optimizer'] == dict(type='SGD', lr=0.025, momentum=0.9, weight_decay=1e-4)
        assert config['optim_wrapper']['paramwise_cfg']['custom_keys'] == dict(backbone=dict(lr_mult=0.334))
        assert [(s['type'], s['end']) for s in config['param_scheduler']] == [('LinearLR', 1500)]
        assert config['model']['bbox_head']['num_classes'] == 9
    (hook,) = method['custom_hooks']
    paper = dict(betas=(0.01, 0.05), pairs=32, crop_prob=0.25, ewc_lambda=0.9, key_momentum=0.99, query_momentum=0.99)
    assert {key: hook[key] for key in paper} == paper
    assert hook['optimizer'] == dict(type='SGD', lr=5.5666945e-6, momentum=0.9, weight_decay=1e-6)
    assert Recipe.load('day_only_bdd', Flags()).values['source']['bdd']['classes'] == DAY_NIGHT_CLASSES


@pytest.mark.parametrize(
    ('name', 'epochs', 'cycles'),
    [
        ('domain_head_bdd2idd', 5, {}),
        ('unfreeze_rpn_bdd2idd', 9, {'rpn_head': (1e-4, 6e-4)}),
        ('unfreeze_rpn_wide_bdd2idd', 7, {'rpn_head': (1e-4, 6e-3)}),
        ('unfreeze_rpn_fpn_bdd2idd', 10, {'rpn_head': (4e-4, 6e-3), 'neck': (2e-4, 6e-3)}),
    ],
)
def test_the_second_papers_table_3(name, epochs, cycles):
    config, cycles = resolve(name), {'roi_head.domain_heads.idd': (1e-3, 6e-3), **cycles}
    (scheduler,), (hook,) = config['param_scheduler'], config['custom_hooks']
    rates = config['optim_wrapper']['paramwise_cfg']['rates']
    assert {path: (rate, scheduler['max_lr'][path]) for path, rate in rates.items()} == cycles
    assert hook['stages'] == [dict(train=list(cycles))]
    assert (config['train_cfg']['max_epochs'], config['train_dataloader']['batch_size']) == (epochs, 16)
    assert config['optim_wrapper']['optimizer']['weight_decay'] == 4e-5
    assert [domain['name'] for domain in config['train_dataloader']['dataset']['domains']] == ['idd']


def test_an_example_works_when_copied_elsewhere(tmp_path):
    for example in SHIPPED.glob('examples/*.py'):
        (tmp_path / example.name).write_text(example.read_text())
        assert resolve(tmp_path / example.name) == resolve(example)


def test_stock_mmengine_loads_a_config_with_no_warning():
    code = f'from mmengine import Config; Config.fromfile({str(shipped_configs()["cl_ewc_2w_bdd"])!r})'
    assert subprocess.run([sys.executable, '-c', code], capture_output=True, text=True, check=True).stderr == ''


def test_options_beat_the_preset_and_reach_plain_keys_and_lists():
    options = {
        'train_cfg.max_iters': 500,
        'train_dataloader.pin_memory': True,
        'train_dataloader.dataset.pipeline.4.prob': 0.1,
        'custom_hooks': [dict(type='EmptyCacheHook')],
    }
    config = resolve('day_longer_bdd', preset='cpu', options=options)
    assert config['param_scheduler'][-1]['end'] == 501  # the decay follows
    assert config['train_dataloader']['pin_memory']
    assert config['train_dataloader']['dataset']['pipeline'][4] == dict(type='RandomFlip', prob=0.1)
    hooks = resolve('cl_ewc_2w_bdd', options=options)['custom_hooks']
    assert [hook['type'] for hook in hooks] == ['ContrastiveEWCHook', 'EmptyCacheHook']


def test_a_parent_inherits_the_target_only_if_it_trains_on_it():
    flags = Flags(
        source='days',
        targets=['dark=nights'],
        preset='cpu',
        seed=3,
        precision='fp32',
        options={'train_cfg.max_iters': 7},
    )
    parent = Recipe.load('cl_ewc_2w_bdd', flags).parent()
    assert parent.run_name == 'day_only_bdd-cpu-seed3'
    values = parent.values
    assert (values['source']['path'], values['randomness']['seed']) == ('days', 3)
    assert (values['optim_wrapper']['precision'], values['train_cfg']['max_iters']) == ('fp32', 4000)
    assert list(values['targets']) == ['night']
    options = {'start_from': 'night_only_bdd', 'parent.train_cfg.max_iters': 9}
    values = Recipe.load('cl_ewc_2w_bdd', Flags(targets=['dark=nights'], options=options)).parent().values
    assert (values['targets']['dark']['path'], values['train_cfg']['max_iters']) == ('nights', 9)


def test_torchvision_weights_bring_their_resnet_style_and_normalisation_to_the_whole_chain():
    recipe = Recipe.load(
        'cl_ewc_2w_bdd', Flags(options={'model.backbone.init_cfg.checkpoint': 'timm/resnet50.tv_in1k'})
    )
    for model in (recipe.values['model'], recipe.parent().values['model']):
        assert (model['backbone']['style'], model['data_preprocessor']['bgr_to_rgb']) == ('pytorch', True)
    assert resolve('cl_ewc_2w_bdd')['model']['backbone']['style'] == 'caffe'


@pytest.mark.parametrize(
    ('name', 'flags', 'message'),
    [
        ('cl_ewc_2way_bdd', {}, "Did you mean 'cl_ewc_2w_bdd'"),
        ('ewc_bdd', dict(preset='gpu'), 'Choose from: cpu'),
        ('ewc_bdd', dict(options={'contrastve.pairs': 2}), "Did you mean 'contrastive'"),
        ('ewc_bdd', dict(options={'schedule.warm_up': 2}), 'unknown field `warm_up` - at `schedule`'),
        ('ewc_bdd', dict(options={'pipeline.size': 640}), 'Expected `array`, got `int` - at `pipeline.size`'),
        ('ewc_bdd', dict(options={'source.name': '../day'}), 'at `source.name`'),
        ('ewc_bdd', dict(options={'custom_hooks.4.pairs': 2}), 'no place for the option'),
        ('ewc_bdd', dict(targets=['a', 'b']), 'its own name'),
        ('ewc_bdd', dict(targets=['day=a']), 'its own name'),
    ],
)
def test_mistakes_are_named(name, flags, message):
    with pytest.raises(UserError, match=message):
        resolve(name, **flags)
