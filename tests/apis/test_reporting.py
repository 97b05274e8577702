import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from mmnight import apis
from mmnight.cli.main import main
from mmnight.errors import UserError
from mmnight.evaluation import comparison
from mmnight.evaluation.bootstrap import draw_weights
from mmnight.evaluation.predictions import read_predictions
from tests.stored import rescored, write_data, write_run, write_scores
from tests.support import write_image


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return {name: write_data(tmp_path / name, seed=seed, rides=30) for seed, name in enumerate(['day', 'night'])}


@pytest.fixture
def pair(tmp_path, data):
    """The second gains at night and loses by day."""
    before = write_run(tmp_path / 'before', data, dict(day=0.9, night=0.3))
    return [before, write_run(tmp_path / 'after', data, dict(day=0.6, night=0.8), parent=before)]


def changes(report, metric='AP'):
    return {name: domain.others[0].scores[metric].difference for name, domain in report.findings.domains.items()}


def test_intervals_are_percentiles_of_pycocotools_on_resampled_rides(pair, monkeypatch):
    monkeypatch.setattr(comparison, 'RESAMPLES', 6)
    report = apis.report(pair)
    night = report.findings.domains['night']
    weights = [np.ones(90, int), *draw_weights(np.arange(90) // 3, 6)]
    before, after = (
        [rescored(night.truth, found, copies)[0] for copies in weights]
        for found in (read_predictions(run / 'predictions/night.json', night.truth) for run in pair)
    )
    for metric in ('AP', 'AP50'):
        real, *resampled = (new[metric] - old[metric] for old, new in zip(before, after, strict=True))
        found = changes(report, metric)['night']
        assert [found.change, found.low, found.high] == pytest.approx([real, *np.percentile(resampled, [2.5, 97.5])])
    assert [found.verdict for found in changes(report).values()] == ['worse', 'better']
    stored = json.loads((pair[1] / 'metrics.json').read_text())['night']['per_class']
    for name, scores in stored.items():
        assert night.others[0].per_class[name].mean == pytest.approx(scores['AP'])
        assert 100 * night.others[0].curves[name].mean() == pytest.approx(scores['AP50'])
    assert 'resample 30 rides (90 images).' in report.markdown.read_text()


def test_a_run_against_itself_gives_cannot_tell(pair):
    report = apis.report([pair[0], pair[0]], max_drop={'day': 0})
    assert {(c.low, c.high, c.verdict) for c in changes(report).values()} == {(0, 0, 'cannot tell')}
    assert report.findings.passed


def test_seeds_that_disagree_turn_better_into_cannot_tell(tmp_path, data):
    baseline = write_run(tmp_path / 'baseline', data, dict(day=0.2))
    seeds = [write_run(tmp_path / f'a-seed{n}', data, dict(day=s), n, method='a') for n, s in enumerate([0.6, 0.95])]
    assert [changes(apis.report([baseline, run]))['day'].verdict for run in seeds] == ['better', 'better']
    report = apis.report([baseline, *seeds])
    assert changes(report)['day'].verdict == 'cannot tell'
    scores = [json.loads((run / 'metrics.json').read_text())['day']['AP'] for run in seeds]
    assert f'| a (2 seeds) | {np.mean(scores):.2f} ± {np.std(scores, ddof=1):.2f} |' in report.markdown.read_text(
        'utf-8'
    )


def test_max_drop_goes_by_the_interval_and_not_the_change(pair, capsys):
    day = changes(apis.report(pair))['day']
    for points, status, word in ((0.01 - day.low, 0, 'Passed'), (-(day.low + day.change) / 2, 3, 'Failed')):
        assert main(['report', str(pair[1]), '--max-drop', f'day={points}', '--max-drop', 'night=0']) == status
        assert f'{word}: the interval of after' in capsys.readouterr().out


@pytest.mark.parametrize(('limit', 'message'), [({'dya': 1}, 'day, night'), ({'day': -1}, 'cannot be -1')])
def test_a_limit_that_cannot_be_checked_is_refused(pair, limit, message):
    with pytest.raises(UserError, match=message):
        apis.report(pair, max_drop=limit)


def test_domains_with_no_labels_or_no_baseline(tmp_path, data):
    write_image(tmp_path / 'dashcam/1.jpg')
    data['rain'] = tmp_path / 'dashcam'
    before = write_run(tmp_path / 'before', data, dict(day=0.9))
    after = write_run(tmp_path / 'after', data, dict(day=0.9, night=0.5, rain=0), parent=before)
    report = apis.report([after])
    assert (changes(report)['night'], report.findings.unlabelled) == (None, ['rain'])
    with pytest.raises(UserError, match='starting weights has no scores for night'):
        apis.report([after], max_drop={'night': 1})
    write_scores(after / 'start', data, dict(day=0.9, night=0, rain=0))
    assert changes(apis.report([after]))['night'].verdict == 'better'
    with pytest.raises(UserError, match='No run has scores for a domain of the baseline'):
        apis.report([before, write_run(tmp_path / 'apart', data, dict(night=0.5))])


def test_one_ride_is_resampled_by_image(tmp_path):
    data = {'day': write_data(tmp_path / 'ride', name='00000000-{frame:08x}.jpg')}
    report = apis.report([write_run(tmp_path / f'{skill}', data, dict(day=skill)) for skill in (0.5, 0.6)])
    assert changes(report)['day'].low < changes(report)['day'].high
    assert 'resample 24 images' in report.markdown.read_text()


def test_runs_whose_protocols_differ_are_refused(pair, tmp_path, data):
    other = write_run(tmp_path / 'other', dict(data, night=data['day']), dict(day=0.5, night=0.5))
    with pytest.raises(UserError, match=r'protocols for night differ \(labels: '):
        apis.report([*pair, other])
    assert not (tmp_path / 'report.html').exists()


def test_moved_data_is_found_by_flags_and_checked(pair, tmp_path, data):
    expected = changes(apis.report(pair))
    day, night = (path.rename(tmp_path / f'moved-{name}') for name, path in data.items())
    with pytest.raises(UserError, match=r'does not exist.*--target night=PATH'):
        apis.report(pair, source=day)
    with pytest.raises(UserError, match='other labels'):
        apis.report(pair, source=day, targets=[day])
    assert changes(apis.report(pair, source=day, targets=[night])) == expected
    next(night.glob('val2017/*')).unlink()
    with pytest.raises(UserError, match='89 images, not 90'):
        apis.report(pair, targets=[f'night={night}', f'day={day}'])


def test_predictions_that_do_not_give_the_stored_score_are_refused(pair):
    shutil.copy(pair[0] / 'predictions/day.json', pair[1] / 'predictions/day.json')
    with pytest.raises(UserError, match=r'but metrics\.json says'):
        apis.report(pair)


@pytest.mark.parametrize('name', ['report.html', 'report.md'])
def test_only_a_report_is_overwritten(pair, tmp_path, name):
    (tmp_path / name).write_text('mine')
    with pytest.raises(UserError, match='not a report by mmnight'):
        apis.report(pair)
    assert [path.read_text() for path in tmp_path.glob('report.*')] == ['mine']


def test_real_runs_and_tested_weights_compare_without_torch(smoke, scenes, tmp_path):
    run = smoke('day_longer_bdd').work_dir
    tested = apis.test('day_longer_bdd', run / 'model.pth', source=scenes, preset='smoke', precision='fp32').work_dir
    moved = shutil.copytree(scenes, tmp_path / 'moved')
    command = [sys.executable, '-X', 'importtime', '-m', 'mmnight', 'report']
    done = subprocess.run([*command, run, tested, '--source', moved], capture_output=True, text=True, check=True)
    assert done.stdout.count('+0.00 to +0.00') == 4
    assert 'matplotlib' in done.stderr
    assert 'torch' not in done.stderr
    assert 'numpy' not in subprocess.run([*command, '--help'], capture_output=True, text=True, check=True).stderr
    assert apis.report([run]).findings.groups[0].name == 'starting weights'
