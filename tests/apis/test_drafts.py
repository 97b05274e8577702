"""Labels that are still `sample`'s drafts get no verdict, and corrected ones do."""

import json
import shutil

import numpy as np
import pytest

from mmnight import apis
from mmnight.apis.findings import find
from mmnight.cli.tables import print_scores
from mmnight.datasets.domains import Domain
from mmnight.errors import UserError
from mmnight.evaluation import comparison
from mmnight.evaluation.detections import Detections, to_xywh
from mmnight.evaluation.lineage import group_runs
from mmnight.evaluation.predictions import read_predictions
from mmnight.evaluation.scores import score
from mmnight.evaluation.stored_runs import StoredRun
from mmnight.visualization.report import summary
from tests import formats
from tests.stored import write_data, write_run, write_scores
from tests.support import write_json

CLASSES, FRAMES = ('car', 'bus'), 48


class Night:
    """A run that sees better at night than its starting weights, on frames whose true boxes only we know."""

    def __init__(self, home, skills=(0.5, 0.9)):
        self.home, labelled = home, write_data(home / 'truth', seed=1, name='{frame:08x}-00000000.jpg', rides=16)
        self.truth = Domain(str(labelled), 'night', 'val').frames().with_classes(CLASSES)
        self.data = dict(day=write_data(home / 'day'), night=shutil.copytree(labelled / 'val2017', home / 'night'))
        self.run = write_run(home / 'run', self.data, dict(day=0.9, night=0))
        write_scores(self.run / 'start', self.data, dict(day=0.9, night=0))
        frames = Domain(str(self.data['night']), 'night').whole().frames().with_classes(CLASSES)
        for seed, (folder, skill) in enumerate(zip((self.run / 'start', self.run), skills, strict=True)):
            rng, count = np.random.default_rng(seed), len(self.truth.boxes)
            boxes = to_xywh(self.truth.boxes) + rng.uniform(-2, 2, (count, 4))
            found = Detections(self.truth.owners, self.truth.labels, boxes, rng.random(count))
            found = found.take(rng.random(count) < skill)
            found.save(folder / 'predictions/night.json', frames)
            write_json(folder / 'predictions/night.frames.json', dict.fromkeys(frames.names.tolist(), (128, 72)))
            metrics = json.loads((folder / 'metrics.json').read_text())
            write_json(folder / 'metrics.json', metrics | dict(night=score(frames, found, 'val')))
        self.sample = apis.sample(self.run, home / 'sample').drafts.parent

    def labels(self, folder, work, form='coco', keep_drafts=False):
        """`work(frame)` is 'drafts', 'empty', 'redrawn', or 'checked', which adds what the drafts lack."""
        drafts, scenes = Domain(str(self.sample / 'drafts.json'), split='val').records(), []
        for frame, name in enumerate(self.truth.names.tolist()):
            drafted, true = (
                [(own.classes[c], *box) for c, box in zip(own.labels[rows], own.boxes[rows].tolist(), strict=True)]
                for own in (drafts, self.truth)
                for rows in [own.rows(frame)]
            )
            missed = [box for box in true if all(abs(box[1] - other[1]) > 9 for other in drafted)]
            boxes = dict(drafts=drafted, empty=[], redrawn=true, checked=drafted + missed)[work(frame)]
            scenes.append((name, np.zeros((72, 128, 3), np.uint8), boxes))
        getattr(formats, f'write_{form}')(folder, {'val': scenes}, list(CLASSES))
        for image in folder.rglob('*.jpg'):
            shutil.copy(self.data['night'] / image.name, image)
        if keep_drafts:
            shutil.copy(self.sample / 'drafts.json', folder)
        return folder

    def findings(self, labels):
        return find(group_runs([StoredRun.open(self.run)]), None, (), labels, dict(night=50))

    def tested(self, folder, weights, labels):
        """The folder that `test --target-val` leaves."""
        run = write_run(folder, dict(self.data, night=labels), dict(day=0.9, night=0))
        config = (run / 'config.py').read_text()
        (run / 'config.py').write_text(config.replace("name='night',", f"name='night', val={str(labels)!r},"))
        truth = Domain(str(labels), 'night', 'val').frames()
        found = read_predictions(weights / 'predictions/night.json', truth)
        found.save(run / 'predictions/night.json', truth)
        metrics = json.loads((run / 'metrics.json').read_text())
        write_json(run / 'metrics.json', metrics | dict(night=score(truth, found, 'val')))
        return StoredRun.open(run)


@pytest.fixture(scope='module')
def night(tmp_path_factory):
    return Night(tmp_path_factory.mktemp('drafts'), skills=(0.4, 0.8))


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(comparison, 'RESAMPLES', 200)


def conclusion(findings, metric='AP50'):
    return findings.domains['night'].others[0].scores[metric].difference.conclusion


UNFINISHED = {
    'uncorrected': lambda frame: 'drafts',
    'first quarter': lambda frame: 'redrawn' if frame < FRAMES / 4 else 'drafts',
    'every fourth': lambda frame: 'drafts' if frame % 4 else 'redrawn',
    'last half': lambda frame: 'checked' if frame >= FRAMES / 2 else 'drafts',
    'all but the last quarter': lambda frame: 'redrawn' if frame < FRAMES * 0.75 else 'drafts',
    'first quarter, the rest emptied': lambda frame: 'redrawn' if frame < FRAMES / 4 else 'empty',
    'every second emptied': lambda frame: 'redrawn' if frame % 2 else 'empty',
}


@pytest.mark.parametrize(('form', 'keep_drafts'), [('coco', True), ('yolo', False)])
@pytest.mark.parametrize('work', UNFINISHED)
def test_unfinished_labels_are_named_and_get_no_verdict(night, tmp_path, work, form, keep_drafts):
    findings = night.findings(night.labels(tmp_path, UNFINISHED[work], form, keep_drafts))
    assert conclusion(findings) == conclusion(findings, 'AP') == 'unfinished labels'
    assert not findings.passed
    assert f'of {FRAMES} frames' in next(note for note in summary.notes(findings) if 'look unfinished' in note)


@pytest.mark.parametrize(('form', 'keep_drafts'), [('coco', True), ('yolo', False), ('voc', False)])
def test_corrected_labels_that_keep_every_right_draft_get_a_verdict(night, tmp_path, form, keep_drafts):
    labels = night.labels(tmp_path, lambda frame: 'checked' if frame % 16 else 'empty', form, keep_drafts)
    assert conclusion(findings := night.findings(labels)) == 'better'
    assert findings.passed


def test_where_many_scattered_frames_are_as_drafted_the_others_must_agree(night, tmp_path):
    honest = night.findings(night.labels(tmp_path / 'honest', lambda frame: 'drafts' if frame % 2 else 'redrawn'))
    assert conclusion(honest) == 'better'
    assert 'must also hold without them' in ' '.join(summary.notes(honest))

    labels = night.labels(tmp_path / 'misses', lambda frame: 'drafts' if frame % 3 else 'redrawn')
    document = json.loads((file := labels / 'annotations/instances_val2017.json').read_text())
    for box in document['annotations']:
        box['bbox'][1] += 15 * (box['image_id'] % 3 == 1)  # on the corrected frames, neither detector was right
    write_json(file, document)
    assert conclusion(night.findings(labels)) == 'rests on drafts'


def test_drafts_that_were_corrected_in_place_are_not_taken_for_drafts(night, tmp_path):
    labels = night.labels(tmp_path, lambda frame: 'redrawn')
    shutil.copy(labels / 'annotations/instances_val2017.json', labels / 'drafts.json')
    assert conclusion(night.findings(labels)) == 'better'


@pytest.mark.parametrize('keep_drafts', [True, False])
@pytest.mark.parametrize(('work', 'expected'), [('drafts', 'unfinished labels'), ('checked', 'better')])
def test_labels_that_went_through_the_test_command_are_judged_too(night, tmp_path, work, expected, keep_drafts):
    labels = night.labels(tmp_path / 'labels', lambda frame: work, keep_drafts=keep_drafts)
    runs = [night.tested(tmp_path / weights.name, weights, labels) for weights in (night.run / 'start', night.run)]
    assert conclusion(find(group_runs(runs), None, ())) == expected


def test_labels_with_no_boxes_are_named(night, tmp_path, capsys):
    labels = night.labels(tmp_path / 'labels', lambda frame: 'empty')
    report = apis.report([night.run], target_val=labels, out=tmp_path / 'report.html')
    assert 'night' not in report.findings.domains
    assert 'night: its labels have no boxes' in report.markdown.read_text('utf-8')
    with pytest.raises(UserError, match='labels of night have no boxes'):
        night.findings(labels)
    print_scores(night.tested(tmp_path / 'tested', night.run, labels).metrics)
    assert 'night: its labels have no boxes' in capsys.readouterr().out


def test_kept_drafts_favour_neither_of_two_equal_detectors_and_need_no_bootstrap(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(comparison, 'draw_weights')
        equal = Night(tmp_path, skills=(0.6, 0.6))
    findings = equal.findings(equal.labels(tmp_path / 'labels', lambda frame: 'checked'))
    assert conclusion(findings, 'AP') == 'cannot tell'
