"""Which statistics a run keeps, takes again or gives up."""

import json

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


@pytest.fixture(scope='module')
def east(smoke, countries):
    day = smoke('day_only_frcnn_bdd').work_dir / 'model.pth'
    return smoke('adapters_bdd2idd', 'east at 160', from_checkpoint=day, targets=[f'east={countries["east"]}']).work_dir


@pytest.mark.parametrize('view', [{'pipeline.size': (224, 128)}, {'pipeline.pad': dict(size=(160, 160))}])
def test_another_view_takes_the_sources_looks_again_and_gives_up_the_rest(smoke, east, view, tmp_path, capsys):
    night = smoke('night_adapters_frcnn_bdd', tmp_path, view, from_checkpoint=east / 'model.pth')
    assert set(looks(night.work_dir)) == {'', 'night'}
    assert not torch.equal(looks(night.work_dir)['']['looks'], looks(east)['']['looks'])
    assert 'cannot route: it has no statistics of east' in capsys.readouterr().out
    assert 'routed' not in json.loads((night.work_dir / 'start/metrics.json').read_text())['day']
    with pytest.raises(UserError, match='Choose one with --domain'):
        apis.Detector(night.work_dir / 'model.pth')


def test_scoring_at_another_size_does_not_route(east, scenes, countries, tmp_path):
    flags = dict(source=scenes, targets=[f'east={countries["east"]}'], preset='smoke')
    for size, routed in [((160, 96), True), ((224, 128), False)]:
        own = dict(flags, cfg_options={'pipeline.size': size}, work_dir=tmp_path / str(routed))
        assert ('routed' in apis.test('adapters_bdd2idd', east / 'model.pth', **own).metrics['east']) == routed


def test_a_night_adapter_takes_its_frames_out_of_the_sources_looks(smoke):
    both = smoke('fourier_ft_bdd').work_dir
    night = smoke('night_adapters_bdd', 'after fourier', from_checkpoint=both / 'model.pth').work_dir
    assert len(looks(both)['']['looks']) == 16
    assert {name: len(own['looks']) for name, own in looks(night).items()} == {'': 10, 'night': 6}
