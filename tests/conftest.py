import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from mmnight import apis
from mmnight.datasets.synthetic import write_scenes
from tests import formats, teams

settings.register_profile('seeded', derandomize=True, database=None, deadline=None, max_examples=40)
settings.load_profile('seeded')


def pytest_runtest_setup(item):
    if item.get_closest_marker('cuda') and not torch.cuda.is_available():
        pytest.skip('needs a CUDA GPU')


@pytest.fixture(scope='session', autouse=True)
def private_cache(tmp_path_factory):
    os.environ['MMNIGHT_CACHE'] = str(tmp_path_factory.mktemp('cache'))


@pytest.fixture(scope='session')
def real_data():
    """Samples of real data sets, which may not be passed on with the code."""
    folder = Path(os.environ.get('MMNIGHT_TEST_DATA', Path(__file__).parents[2] / 'shared/data'))
    if not folder.is_dir():
        pytest.skip('needs samples of real data sets; MMNIGHT_TEST_DATA names their folder')
    return folder


@pytest.fixture(scope='session')
def scenes(tmp_path_factory):
    """A small drawn data set in BDD100K's layout. Tests that change it work on a copy."""
    root = tmp_path_factory.mktemp('scenes')
    write_scenes(root, {'train': (10, 6), 'val': (5, 4)}, width=224, height=128)
    return root


@pytest.fixture(scope='session')
def countries(tmp_path_factory):
    """Two more drawn data sets, with classes of their own: `east` in YOLO's format, and `south` in COCO's."""
    found = {}
    for seed, (name, write, names) in enumerate(
        [
            ('east', formats.write_yolo, {'car': 'rickshaw', 'truck': 'lorry', 'person': 'walker'}),
            ('south', formats.write_coco, {'car': 'ute', 'traffic sign': 'sign'}),
        ]
    ):
        splits = {'train': formats.draw(8, 100 + seed, names), 'val': formats.draw(3, 200 + seed, names)}
        found[name] = write(tmp_path_factory.mktemp(name), splits, sorted(names.values()))
    return found


@pytest.fixture(scope='session')
def team(tmp_path_factory):
    return teams.Team(tmp_path_factory.mktemp('team'))


@pytest.fixture(scope='session')
def runs(tmp_path_factory):
    """The folder of every `smoke` run, so that they all share one burn-in."""
    return tmp_path_factory.mktemp('runs')


@pytest.fixture(scope='session')
def smoke(scenes, runs):
    """Train a config at the smoke preset into a folder of the given name, or reuse the finished run there."""

    def train(config, name=None, options=None, **flags):
        flags = dict(source=scenes, preset='smoke', precision='fp32', resume=True) | flags
        return apis.train(config, work_dir=runs / (name or config), cfg_options=options, **flags)

    return train


@pytest.fixture(scope='session')
def burn_in(smoke):
    return smoke('day_only_bdd').work_dir
