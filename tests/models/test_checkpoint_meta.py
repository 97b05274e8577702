"""A broken checkpoint ends in one message that names it, in every command."""

import copy
import functools
import math
import operator

import pytest
import torch

from mmnight import apis
from mmnight.apis.start import Start
from mmnight.engine.checkpoints import open_checkpoint
from mmnight.errors import UserError

ABSENT = object()
WEIGHT = 'state_dict', 'backbone.conv1.weight'


@pytest.fixture
def edited(burn_in, tmp_path):
    """A copy of a run's `model.pth` with another value, or none, under a path of keys."""

    def edit(keys, value):
        checkpoint = torch.load(burn_in / 'model.pth')
        owner = functools.reduce(operator.getitem, keys[:-1], checkpoint)
        if value is ABSENT:
            del owner[keys[-1]]
        elif isinstance(owner[keys[-1]], torch.Tensor) and isinstance(value, float):
            owner[keys[-1]].view(-1)[-1] = value
        else:
            owner[keys[-1]] = copy.copy(value)
        torch.save(checkpoint, tmp_path / 'broken.pth')
        return tmp_path / 'broken.pth'

    return edit


@pytest.mark.parametrize(
    ('keys', 'value', 'cause'),
    [
        (WEIGHT, math.nan, 'backbone.conv1.weight holds NaN'),
        (('meta', 'config'), ABSENT, 'missing required field `config`'),
        (('state_dict', 'bbox_head.cls_score.bias'), -math.inf, 'cls_score.bias holds NaN or infinity'),
        (('state_dict', 'backbone.bn1.running_var'), -1.0, 'negative variance'),
        (('meta',), 'trained on Monday', 'Expected `object`, got `str`'),
        (('meta', 'config'), 'model = dict()', 'got `str` - at `meta.config`'),
        (('meta', 'config', 'model', 'backbone'), ABSENT, '`backbone` - at `meta.config.model`'),
        (('meta', 'format_version'), '1', 'meta.format_version'),
        (('meta', 'classes'), ['car'], 'as in its config, got 1'),
        (('meta', 'dataset_meta', 'classes'), [0, 1], 'meta.dataset_meta.classes'),
        (('meta', 'looks', '', 'looks'), math.nan, 'routing statistics that are finite'),
    ],
)
def test_every_command_names_the_file_and_the_cause(edited, scenes, tmp_path, keys, value, cause):
    path, flags = edited(keys, value), dict(source=scenes, preset='smoke', work_dir=tmp_path / 'run')
    for command in (
        lambda: apis.train('night_bdd', from_checkpoint=path, dry_run=True, **flags),
        lambda: apis.test('day_only_bdd', path, **flags),
        lambda: apis.detect(path, next(scenes.rglob('*.jpg')), out=tmp_path / 'out'),
        lambda: apis.export(path, tmp_path / 'model.onnx'),
        lambda: apis.Detector(path),
    ):
        with pytest.raises(UserError, match=f'broken.pth .*{cause}'):
            command()


def test_pretrained_weights_are_checked_too(edited, smoke):
    options = {'model.init_cfg': dict(type='Pretrained', checkpoint=str(edited(WEIGHT, math.nan)))}
    with pytest.raises(UserError, match=r'broken\.pth has broken weights'):
        smoke('day_only_bdd', 'broken', options, dry_run=True)


@pytest.mark.parametrize('keys', [('neck', 'in_channels'), ('test_cfg',), ('test_cfg', 'nms')])
def test_a_config_that_builds_no_detector_is_named(edited, keys):
    with pytest.raises(UserError, match=r'broken\.pth holds a config from which no detector can be built'):
        apis.Detector(edited(('meta', 'config', 'model', *keys), ABSENT))


@pytest.mark.parametrize(
    ('meta', 'classes'),
    [
        (ABSENT, ()),
        (None, ()),
        (dict(cfg='model = dict()', dataset_meta=None, epoch=12), ()),
        (dict(config='model = dict()', CLASSES=('car', 'bus')), ('car', 'bus')),
        (dict(dataset_meta=dict(classes='uav', palette=None)), ('uav',)),
    ],
)
def test_a_stock_checkpoint_needs_no_config(edited, meta, classes):
    start = Start.open(edited(('meta',), meta))
    assert (start.config, start.classes) == (None, classes)


def test_a_sound_runs_resume_checkpoint_opens(burn_in):
    assert open_checkpoint(burn_in / 'iter_4.pth')['meta']['iter'] == 4
