"""Which statistics a run keeps, takes again or gives up."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from mmnight import apis
from mmnight.errors import UserError
from tests.deploy.test_export import session


def looks(run):
    return torch.load(run / 'model.pth')['meta']['looks']


def routes(run, scenes):
    detector = apis.Detector(run / 'model.pth', precision='fp32')
    return [detector(path).domain for path in sorted(scenes.glob('images/100k/val/*'))]


@pytest.fixture(scope='module')
def by_thumbnail(smoke, countries):
    """BDD and a country, as with a backbone whose early layers cannot be shared."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr('mmnight.engine.domain_looks.can_share_early_layers', lambda _: False)
        day = smoke('day_only_frcnn_bdd', 'day by thumbnail').work_dir / 'model.pth'
        targets = [f'east={countries["east"]}']
        return smoke('adapters_bdd2idd', 'east by thumbnail', from_checkpoint=day, targets=targets).work_dir


def test_a_chain_that_began_with_thumbnails_goes_on_with_them(smoke, by_thumbnail, scenes, tmp_path):
    run = smoke('night_adapters_frcnn_bdd', 'more thumbnails', from_checkpoint=by_thumbnail / 'model.pth').work_dir
    assert torch.equal(looks(run)['east']['mean'], looks(by_thumbnail)['east']['mean'])
    assert routes(run, scenes)[5:] == ['night'] * 4
    router = session(apis.export(run / 'model.pth', tmp_path / 'router.onnx', router=True).path)
    assert router.run(None, {'image': torch.zeros(50, 70, 3, dtype=torch.uint8).numpy()})[0].shape == (3,)


def test_another_input_size_takes_the_sources_looks_again_and_gives_up_the_rest(smoke, countries, capsys):
    day = smoke('day_only_frcnn_bdd').work_dir
    targets = [f'east={countries["east"]}']
    east = smoke('adapters_bdd2idd', 'east at 160', from_checkpoint=day / 'model.pth', targets=targets).work_dir
    assert torch.equal(looks(east)['']['looks'], looks(day)['']['looks'])
    larger = {'pipeline.size': (224, 128)}
    night = smoke('night_adapters_frcnn_bdd', 'at 224', larger, from_checkpoint=east / 'model.pth').work_dir
    assert {name: own['scales'] for name, own in looks(night).items()} == {'': [[224, 128]], 'night': [[224, 128]]}
    assert 'cannot route: it has no statistics of east' in capsys.readouterr().out
    with pytest.raises(UserError, match='Choose one with --domain'):
        apis.Detector(night / 'model.pth')


@pytest.mark.long
def test_a_checkpoint_of_release_0_4_0_routes_as_it_did(scenes, tmp_path):
    subprocess.run(f'git archive 857edfe | tar -x -C {tmp_path}', shell=True, cwd=Path(__file__).parent / '../..')
    flags = ['--source', scenes, '--preset=smoke', '--precision=fp32', '--work-dir', run := tmp_path / 'run']
    subprocess.run([sys.executable, '-m', 'mmnight', 'train', 'night_adapters_bdd', *flags], cwd=tmp_path, check=True)
    assert 'routing' in torch.load(run / 'model.pth')['meta']
    now = apis.test(run / 'config.py', run / 'model.pth', work_dir=tmp_path / 'now').metrics
    assert now == json.loads((run / 'metrics.json').read_text())
    assert routes(run, scenes) == ['day'] * 5 + ['night'] * 4
