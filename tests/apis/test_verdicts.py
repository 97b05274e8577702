"""A verdict needs enough labels, and a change that matters."""

import numpy as np
import pytest

from mmnight import apis
from mmnight.apis.findings import find
from mmnight.cli.main import main
from mmnight.datasets.domains import Domain
from mmnight.errors import UserError
from mmnight.evaluation import comparison
from mmnight.evaluation.detections import Detections, to_xywh
from mmnight.evaluation.forgetting import describe_changes
from mmnight.evaluation.intervals import Difference
from mmnight.evaluation.lineage import group_runs
from mmnight.evaluation.scores import score
from mmnight.evaluation.stored_runs import StoredRun
from mmnight.visualization.report import summary
from tests import formats
from tests.stored import write_data, write_run
from tests.support import write_json

CARS = [('car', 10 * n, 0, 10 * n + 8, 20) for n in range(12)]
BUS = ('bus', 0, 40, 30, 60)


@pytest.fixture(autouse=True)
def quick(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(comparison, 'RESAMPLES', 200)


def compared(home, frames, before, after):
    """`frames` gives each name its boxes. The two functions say which boxes of the labels each run finds."""
    pixels = np.zeros((72, 128, 3), np.uint8)
    data = formats.write_coco(home / 'data', {'val': [(n, pixels, b) for n, b in frames.items()]}, ['car', 'bus'])
    truth, runs = Domain(str(data), 'day', 'val').frames(), []
    for name, finds in dict(before=before, after=after).items():
        runs.append(run := write_run(home / name, dict(day=data), dict(day=1)))
        found = Detections(truth.owners, truth.labels, to_xywh(truth.boxes), np.ones(len(truth.boxes)))
        found = found.take(finds(truth))
        found.save(run / 'predictions/day.json', truth)
        write_json(run / 'metrics.json', dict(day=score(truth, found, 'val')))
    return find(group_runs([*map(StoredRun.open, runs)]), None, (), max_drop=dict(day=5))


def share(part):
    return lambda truth: np.random.default_rng(0).random(len(truth.boxes)) < part


def change(findings):
    return findings.domains['day'].others[0].scores['AP'].difference


@pytest.mark.parametrize(
    ('frames', 'conclusion'),
    [
        ({f'{n}.jpg': CARS for n in range(16)}, 'too few images'),
        ({f'{n % 2:08x}-{n:08x}.jpg': CARS for n in range(60)}, 'too few rides'),
        ({f'drive.mp4-{n:06}.jpg': CARS for n in range(60)}, 'too few rides'),
        ({f'{n}.jpg': CARS[: n % 3 == 0] for n in range(60)}, 'too few boxes'),
        ({f'{n}.jpg': CARS * 4 * (n % 30 == 0) for n in range(60)}, 'too few boxes'),
        ({f'{n}.jpg': CARS[:1] for n in range(30)}, 'better'),
    ],
)
def test_too_little_data_gives_no_verdict_and_passes_no_limit(tmp_path, frames, conclusion):
    findings = compared(tmp_path, frames, share(0.3), share(1))
    enough = conclusion == 'better'
    assert change(findings).conclusion == summary.tables(findings.domains['day'])[0].rows[1][-1] == conclusion
    assert change(findings).verdict == ('better' if enough else 'cannot tell')
    assert findings.domains['day'].others[0].per_class['car'].difference.conclusion == conclusion
    assert findings.passed == enough
    assert enough or f'{conclusion} for a verdict' in ' '.join(summary.notes(findings))


def test_the_command_fails_its_limit_and_colours_nothing_green(tmp_path, capsys):
    data = dict(day=write_data(tmp_path / 'day', rides=5))
    runs = [str(write_run(tmp_path / f'{skill}', data, dict(day=skill))) for skill in (0.3, 0.9)]
    assert main(['report', *runs, '--max-drop', 'day=50']) == 3
    assert 'Failed: with too few images' in capsys.readouterr().out
    assert ' better"' not in (tmp_path / 'report.html').read_text('utf-8')


def test_a_few_boxes_of_a_rare_class_decide_nothing(tmp_path):
    frames = {f'{n}.jpg': CARS[:2] + [BUS] * (n % 5 == 0) for n in range(40)}
    findings = compared(tmp_path, frames, lambda truth: truth.labels == truth.classes.index('car'), share(1))
    assert change(findings).low > 0
    assert (change(findings).verdict, change(findings).conclusion) == ('cannot tell', 'rests on rare classes')
    assert findings.domains['day'].others[0].per_class['bus'].difference.conclusion == 'too few boxes'


def test_a_rare_class_cannot_hide_a_loss_from_the_limit(tmp_path):
    frames = {f'{n}.jpg': CARS[:2] + [BUS] * (n % 5 == 0) for n in range(40)}

    def after(truth):
        return share(0.7)(truth) | (truth.labels == truth.classes.index('bus'))

    findings = compared(tmp_path, frames, lambda truth: truth.labels == truth.classes.index('car'), after)
    assert change(findings).low > 0
    assert not findings.passed


@pytest.mark.parametrize(('name', 'blocks'), [('frame{}.jpg', True), ('{:08x}-00000000.jpg', True), (None, False)])
def test_neighbours_that_are_alike_are_drawn_together_whatever_their_names(tmp_path, name, blocks):
    counts = np.random.default_rng(0).integers(1, 12, 200)
    frames = {(name or '{}.jpg').format(n): CARS[: counts[n // 10 if blocks else n]] for n in range(200)}
    units = compared(tmp_path, frames, share(0.5), share(0.6)).domains['day'].units
    assert 10 <= units <= 25 if blocks else units == 200


@pytest.mark.parametrize(
    ('interval', 'conclusion'),
    [
        ((0.04, 0.01, 0.2), 'too small to matter'),
        ((-0.06, -0.09, -0.02), 'too small to matter'),
        ((0.0, -0.03, 0.05), 'too small to matter'),
        ((0.04, -0.5, 0.6), 'cannot tell'),
    ],
)
def test_a_tiny_change_is_called_that(interval, conclusion):
    assert (Difference(*interval).verdict, Difference(*interval).conclusion) == ('cannot tell', conclusion)


def test_zero_has_no_minus_sign(tmp_path, monkeypatch):
    monkeypatch.setattr(comparison, 'difference', lambda *_: Difference(-0.001, -0.004, -0.0))
    data = dict(day=write_data(tmp_path / 'day', rides=10))
    report = apis.report([write_run(tmp_path / name, data, dict(day=0.5)) for name in 'ab'], max_drop=dict(day=1))
    start, now = (dict(day=dict(AP=points, AP50=points, protocol=1)) for points in (10.01, 10))
    said = ' '.join([report.html.read_text('utf-8'), report.markdown.read_text('utf-8'), *describe_changes(start, now)])
    assert '| +0.00 | +0.00 to +0.00 | too small to matter |' in said
    assert '-0.0' not in said


def test_a_validation_split_with_no_boxes_is_named(tmp_path):
    empty = formats.write_coco(tmp_path / 'night', {'val': [('1.jpg', np.zeros((8, 8, 3), np.uint8), [])]}, ['car'])
    data = dict(day=write_data(tmp_path / 'day'), night=empty)
    runs = [write_run(tmp_path / name, data, dict(day=0.5, night=0.5)) for name in 'ab']
    assert 'night: its labels have no boxes' in apis.report(runs).markdown.read_text('utf-8')
    with pytest.raises(UserError, match='labels of night have no boxes'):
        apis.report(runs, max_drop=dict(night=1))
