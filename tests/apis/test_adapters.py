"""Day, then a country, then night, in one file."""

import json
import shutil
from collections import Counter

import cv2
import numpy as np
import pytest
import torch
from mmdet.registry import MODELS
from mmengine.config import ConfigDict
from mmengine.registry import DefaultScope

from mmnight import apis
from mmnight.config.flags import Flags
from mmnight.config.recipe import Recipe
from mmnight.deploy.trained import Trained
from mmnight.engine.config_checks import build_detector
from mmnight.errors import UserError
from mmnight.evaluation import metric
from mmnight.models.adapters import LowRank, without_residuals
from tests.deploy.test_export import assert_same, metadata, noise, session
from tests.support import changed, weights
from tests.teams import write_video

LIVE_BN = {'model.backbone.norm_eval': False}


@pytest.fixture(scope='module')
def stages(smoke, scenes, countries, tmp_path_factory):
    """Each stage has only the training data that it may read."""

    def without_training_data(data):
        copy = tmp_path_factory.mktemp('val only') / 'data'
        return shutil.copytree(data, copy, ignore=lambda folder, names: names if folder.endswith('train') else [])

    day = smoke('day_only_frcnn_bdd').work_dir
    flags = dict(source=without_training_data(scenes), targets=[f'east={countries["east"]}'])
    east = smoke('adapters_bdd2idd', 'then east', LIVE_BN, from_checkpoint=day / 'model.pth', **flags).work_dir
    night = smoke('night_adapters_frcnn_bdd', 'then night', LIVE_BN, from_checkpoint=east / 'model.pth').work_dir
    return day, east, night


def predictions(run, domain):
    return json.loads((run / f'predictions/{domain}.json').read_text())


def test_earlier_weights_and_predictions_stay_bit_identical_while_the_new_domain_learns(stages):
    day, east, night = stages
    for before, after, new in ((day, east, 'east'), (east, night, 'night')):
        old, now = weights(before), weights(after)
        assert not changed(old, {name: now[name] for name in old})
        assert all(f'.{new}.' in name and 'residual' not in name for name in now.keys() - old.keys())
        assert all(tensor.any() for name, tensor in now.items() if name.startswith(f'adapters.{new}.neck.lateral'))
        assert predictions(after, new) != predictions(after / 'start', new)
    assert predictions(day, 'day') == predictions(east, 'day') == predictions(night, 'day') != []
    assert predictions(east, 'east') == predictions(night, 'east') != []
    assert predictions(night / 'start', 'night') == predictions(day, 'night')  # a new adapter changes nothing


def test_yolof_keeps_its_day_detector_and_resumes_exactly(smoke, burn_in):
    run = smoke('night_adapters_bdd').work_dir
    unbroken = weights(run)
    assert not changed(weights(burn_in), {name: unbroken[name] for name in weights(burn_in)})
    assert predictions(run, 'day') == predictions(burn_in, 'day')
    assert predictions(run, 'night') != predictions(burn_in, 'night')
    metrics = (run / 'metrics.json').read_text()
    for name in ('model.pth', 'iter_4.pth'):
        (run / name).unlink()
    assert not changed(weights(smoke('night_adapters_bdd').work_dir), unbroken)
    assert (run / 'metrics.json').read_text() == metrics


@pytest.mark.parametrize('step', ['cut_back', 'settle'])
def test_a_correction_is_cut_to_its_largest_singular_values(step):
    torch.manual_seed(0)
    correction = LowRank(weight := torch.zeros(12, 5, 3, 3), 4, learning=True)
    for tensor in correction.state_dict().values():
        tensor.normal_()
    u, s, v = torch.linalg.svd(correction(weight).detach().flatten(1), full_matrices=False)
    getattr(correction, step)()
    torch.testing.assert_close(correction(weight).flatten(1), u[:, :4] * s[:4] @ v[:4], atol=1e-4, rtol=0)
    assert correction.residual.any() == (step == 'cut_back')


def test_a_domain_folds_into_the_weights_of_a_plain_detector(stages, countries):
    (trained,) = Trained.open(stages[2] / 'model.pth', 'east')
    stored, name = weights(stages[2]), 'backbone.layer4.0.conv1.weight'
    up, down = (stored[f'adapters.east.{name}.{key}'] for key in ('up', 'down'))
    product = (up @ down).view(len(up), 3, 3, -1).permute(0, 3, 1, 2)
    assert product.any()
    torch.testing.assert_close(trained.model.get_parameter(name), stored[name] + product)
    settings = torch.load(stages[2] / 'model.pth')['meta']['config']['model']
    with DefaultScope.overwrite_default_scope('mmdet'):
        plain = MODELS.build(ConfigDict({key: settings[key] for key in settings if key != 'adapters'}))
    plain.load_state_dict(trained.model.state_dict())

    scored = predictions(stages[2], 'east')
    scored = [box for box in scored if box['file_name'] == scored[0]['file_name']]
    (path,) = countries['east'].rglob(scored[0]['file_name'].rpartition('/')[2])
    found = apis.Detector(stages[2] / 'model.pth', domain='east', precision='fp32')(path)
    np.testing.assert_allclose(found.scores, [box['score'] for box in scored], rtol=1e-4)


@pytest.mark.parametrize(('preset', 'with_head'), [('cpu', True), (None, False)])
def test_a_domain_adds_at_most_15_percent(preset, with_head):
    config = Recipe.load('adapters_bdd2idd', Flags(preset=preset)).resolve(dict(bdd='abcdefghij', idd='abcdefgh'))
    with torch.device('meta'):
        sizes = {name: t.numel() for name, t in without_residuals(build_detector(config).state_dict()).items()}
    own = sum(size for name, size in sizes.items() if '.idd.' in name and (with_head or 'roi_head' not in name))
    assert 0.05 < own / sum(size for name, size in sizes.items() if '.idd.' not in name) <= 0.15


def test_detect_routes_as_test_does_and_records_each_choice(stages, scenes, countries, tmp_path):
    checkpoint, metrics = stages[2] / 'model.pth', json.loads((stages[2] / 'metrics.json').read_text())
    nights = sorted(scenes.glob('images/100k/val/*'))[5:]
    done = apis.detect(checkpoint, nights, out=tmp_path / 'night', precision='fp32', draw=False)
    assert done.domains == metrics['night']['routed']['to'] == {'night': 4}
    assert metrics['night']['routed']['AP50'] == metrics['night']['AP50']
    assert {box['domain'] for box in json.loads((tmp_path / 'night/predictions.json').read_text())} == {'night'}

    days = sorted(scenes.glob('images/100k/val/*'))[:5]
    routed = list(apis.Detector(checkpoint, precision='fp32').stream([*days, *nights]))
    assert Counter(found.domain for found in routed[:5]) == metrics['day']['routed']['to']
    given = apis.Detector(checkpoint, domain='night', precision='fp32')(nights[0])
    np.testing.assert_allclose(routed[5].scores, given.scores, rtol=1e-4)


def test_a_misrouted_image_is_scored_on_what_the_other_domain_finds(stages, tmp_path, monkeypatch):
    monkeypatch.setattr('mmnight.models.router.Router.choose', lambda *_: ['day'])
    scored, score = [], metric.score
    monkeypatch.setattr(metric, 'score', lambda truth, found, split: scored.append(found) or score(truth, found, split))
    wrong = apis.test(stages[2] / 'config.py', stages[2] / 'model.pth', work_dir=tmp_path).metrics
    assert wrong['night']['routed']['to'] == {'day': 4}
    _, _, east, east_routed, night, night_routed = (found.scores.tolist() for found in scored)
    assert night_routed == pytest.approx([box['score'] for box in predictions(stages[0], 'night')], rel=1e-4)
    assert night != night_routed
    assert len(east) > len(east_routed) == 0  # they share no class


def test_video_does_not_flicker(smoke, scenes, tmp_path):
    day, *_, night = (cv2.imread(str(path)) for path in sorted(scenes.glob('images/100k/val/*')))
    video = write_video(tmp_path / 'a.mp4', [(day, night)[int(n)] for n in '0001001000111111'], fps=4)
    apis.detect(smoke('night_adapters_bdd').work_dir / 'model.pth', video, out=tmp_path / 'out', draw=False)
    chosen = {box['image_id']: box['domain'] for box in json.loads((tmp_path / 'out/a.mp4.json').read_text())}
    assert list(chosen.values()) == ['day'] * 13 + ['night'] * 3


def test_exported_files_serve_each_domain_and_route(smoke, scenes, tmp_path):
    checkpoint = smoke('night_adapters_bdd').work_dir / 'model.pth'
    with pytest.raises(UserError, match='day, night. Choose one with --domain, or give --router'):  # noqa: RUF043
        apis.export(checkpoint, tmp_path / 'which.onnx')
    night = session(apis.export(checkpoint, tmp_path / 'night.onnx', domain='night').path)
    assert_same(
        night.run(None, {'image': noise(333, 141)}),
        apis.Detector(checkpoint, domain='night', precision='fp32')(noise(333, 141)),
    )
    router, detector = (
        session(apis.export(checkpoint, tmp_path / 'router.onnx', router=True).path),
        apis.Detector(checkpoint),
    )
    images = [cv2.imread(str(path)) for path in sorted(scenes.glob('images/100k/val/*'))]
    chosen = [metadata(router)['domains'][router.run(None, {'image': image})[0].argmax()] for image in images]
    assert chosen == [detector(image).domain for image in images] == ['day'] * 5 + ['night'] * 4


def test_the_report_follows_the_chain_back(stages, tmp_path):
    report = apis.report([stages[2]], out=tmp_path / 'report.html')
    scores = [json.loads((run / 'metrics.json').read_text()) for run in stages]
    matrix = report.findings.stages
    assert matrix.domains == ['day', 'east', 'night']
    assert [row.scores for row in matrix.rows] == [{name: own[name]['AP50'] for name in own} for own in scores]
    assert matrix.rows[2].average == pytest.approx(np.mean([own['AP50'] for own in scores[2].values()]))
    assert [row.forgetting for row in matrix.rows] == [None, 0, 0]
    assert 'forgetting' in report.html.read_text()


def test_what_would_undo_an_adapter_or_mislead_one_is_refused(smoke, stages, countries):
    both = [f'{name}={path}' for name, path in countries.items()]
    for config, stage, flags, message in [
        ('adapters_bdd2idd', 0, dict(targets=both), 'one domain at a time'),
        ('adapters_bdd2idd', 0, dict(targets=[f'eval={countries["east"]}']), "'eval' cannot name a domain"),
        ('gradual_bdd2idd', 1, dict(targets=both[1:]), 'has adapters for east'),
        ('cl_ewc_2w_frcnn_bdd', 0, dict(options={'adapters.neck': 4}), 'cannot run in adapters'),
        ('night_adapters_frcnn_bdd', 0, dict(source=countries['east']), 'does not detect lorry'),
    ]:
        with pytest.raises(UserError, match=message):
            smoke(config, 'refused', from_checkpoint=stages[stage] / 'model.pth', dry_run=True, **flags)
