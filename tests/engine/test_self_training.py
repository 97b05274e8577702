import copy
import itertools
import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from mmdet.models import YOLOF
from mmengine.structures import InstanceData

from mmnight.datasets.sampler import Draw, PositionSampler
from mmnight.datasets.views import View
from mmnight.engine.hooks.self_training import SelfTrainingHook
from mmnight.engine.label_bank import LabelBank, Replay
from mmnight.engine.teacher import Teacher
from mmnight.errors import UserError
from mmnight.methods.thresholds import threshold_at_chance
from tests.cluster import jobs
from tests.support import changed, logged, weights

EAGER = dict(self_training=dict(window=3, warmup=1, memory=3, sure=0.05, unsure=0.02, threshold_images=10))


@pytest.fixture(scope='module')
def learnt(smoke):
    """Weights that detect something."""
    options = {'train_cfg.max_iters': 150, 'default_hooks.checkpoint.interval': 150}
    return smoke('day_only_bdd', 'learnt', options).work_dir / 'model.pth'


def test_a_threshold_is_where_a_calibrated_score_meets_the_chance():
    rng = np.random.default_rng(0)
    scores = rng.random(50_000)
    hits = rng.random(len(scores)) < scores**2
    assert [threshold_at_chance(scores, hits, p) for p in (0.09, 0.49)] == pytest.approx([0.3, 0.7], abs=0.03)
    assert threshold_at_chance(scores[:3], np.array([True, False, False]), 0.4) == math.inf
    assert threshold_at_chance(scores[:0], hits[:0], 0.4) == math.inf


class BrightSpot(torch.nn.Module):
    """Finds the bright pixels, with a score that grows with their width."""

    def test_step(self, batch):
        y, x = (batch['inputs'][0][0] > 127).nonzero().T
        box = torch.tensor([[x.min(), y.min(), x.max() + 1, y.max() + 1]], dtype=torch.float32)
        found = InstanceData(bboxes=box, labels=torch.tensor([1]), scores=(box[:, 2] - box[:, 0]) / 100)
        return [SimpleNamespace(pred_instances=found)]


@pytest.mark.parametrize(('raised', 'weights'), [(0, [0.75]), (0.1, [0.5]), (0.31, [])])
def test_every_zoom_gives_the_same_box_and_its_weight_is_its_place_between_the_thresholds(raised, weights):
    frame = np.zeros((500, 800, 3), np.uint8)
    frame[20:60, 30:70] = 255
    teacher = Teacher(BrightSpot(), ['car', 'lamp'], 'fp32', (1, 1.5, 2))  # the scores' mean is 0.6
    teacher.unsure, teacher.least_sure = torch.full((2,), 0.3), torch.full((2,), 0.7)
    teacher.sure = teacher.least_sure + torch.tensor([0, raised])
    expected = torch.tensor([[30 / 800, 20 / 500, 70 / 800, 60 / 500, 1, weight] for weight in weights]).view(-1, 6)
    torch.testing.assert_close(teacher.label(frame), expected)
    assert teacher.detect(frame[:100])[0, 5] == pytest.approx(0.4)  # it is large here, so zooming has no say


@pytest.mark.parametrize(('count', 'memory'), [(50, 4), (3, 4), (7, 1)])
def test_replay_shows_only_what_the_bank_holds_whatever_the_ranks_and_wherever_it_resumes(count, memory):
    order, bank = PositionSampler(range(count), seed=1), LabelBank(2 * memory, {})

    def steps(share, first):
        draws = itertools.islice(Replay(order, 2, memory, 6, share, 5, first), (30 - first) * len(share))
        return np.array([*draws]).reshape(-1, len(share), 2)

    whole, labelled = steps(range(6), 0), iter(order)
    assert np.array_equal(steps(range(3, 6), 11), whole[11:, 3:])
    for draws in whole:
        bank.add((next(labelled).sample, None) for _ in range(2))
        assert set(draws[:, 0]) <= bank.labels.keys()
        assert len(bank.labels) <= 2 * memory
    assert len(set(whole[..., 0].flat)) > 0.9 * count


@pytest.mark.parametrize('soft', [True, False])
def test_sure_labels_are_boxes_and_the_rest_are_regions_that_have_weight_only_if_soft(soft):
    labels = torch.tensor([[0.1, 0.1, 0.5, 0.5, 3, 1], [0.5, 0.5, 1, 1, 4, 0.25]])
    view = View(Draw(9, 0), np.zeros((40, 80, 3), np.uint8), mirrored=False, plain_shape=(40, 80))
    _, sample = LabelBank(1, {9: labels}).sample([view], (1, 1), 'weights' if soft else 'regions')
    assert (sample.gt_instances.bboxes.tolist(), sample.gt_instances.labels.tolist()) == ([[8, 4, 40, 20]], [3])
    regions = sample.ignored_instances
    assert (regions.bboxes.tolist(), regions.weights.tolist()) == ([[40, 20, 80, 40]], [0.25 * soft])


def test_for_any_other_head_a_label_is_a_box_as_often_as_its_weight():
    bank = LabelBank(1, {9: torch.tensor([[0.1, 0.1, 0.5, 0.5, 3, 1], [0.5, 0.5, 1, 1, 4, 0.25]])})
    views = (View(Draw(9, seed), np.zeros((40, 80, 3), np.uint8), False, (40, 80)) for seed in range(400))
    samples = [bank.sample([view], (1, 1), 'chances')[1] for view in views]
    counts = torch.cat([sample.gt_instances.labels for sample in samples]).bincount()
    assert (counts[3], counts[4] / 400) == (400, pytest.approx(0.25, abs=0.06))
    assert not any(len(sample.ignored_instances) for sample in samples)


def test_the_student_trains_on_the_teachers_labels_and_the_teacher_is_its_average(smoke, learnt, monkeypatch):
    seen, loss, after_iter = SimpleNamespace(batches=[], students=[]), YOLOF.loss, SelfTrainingHook.after_train_iter

    def watch(hook, runner, **kwargs):
        seen.students.append(copy.deepcopy(runner.model.state_dict()))
        after_iter(hook, runner, **kwargs)

    monkeypatch.setattr(YOLOF, 'loss', lambda self, x, samples: seen.batches.append(samples) or loss(self, x, samples))
    monkeypatch.setattr(SelfTrainingHook, 'after_train_iter', watch)
    run = smoke('night_bdd', 'watched', EAGER, from_checkpoint=learnt).work_dir

    labelled = [['domain' in sample for sample in batch] for batch in seen.batches]
    assert labelled == [[True, True], *[[True, False, True, False]] * 3]
    mosaics = [sample for batch in seen.batches[1:] for sample in batch[1::2]]
    assert any(len(sample.gt_instances) or sample.ignored_instances.weights.any() for sample in mosaics)

    teacher = torch.load(run / 'iter_4.pth', weights_only=True)['self_training']
    rows = torch.cat([*teacher['labels'].values()])
    for label, name in enumerate(torch.load(learnt, weights_only=True)['meta']['classes']):
        rate = rows[rows[:, 4] == label, 5].sum().item() / 3
        assert logged(run, f'pseudo_{name}')[-1] == pytest.approx(rate, abs=1e-4)
    for name, last in seen.students[-1].items():
        if last.is_floating_point():
            average = seen.students[0][name]  # the warm-up has dropped the starting weights
            for student in seen.students[1:]:
                average = (2 * average + student[name]) / 3
            torch.testing.assert_close(teacher[f'detector.{name}'], average)
    assert not changed(weights(run), seen.students[-1])


def test_a_teacher_that_sees_nothing_stops_the_run(smoke, burn_in, tmp_path, monkeypatch):
    monkeypatch.setattr(Teacher, 'measure', lambda *_: torch.full((3, 9), 2.0))
    options = {'train_cfg.max_iters': 200, 'default_hooks.checkpoint.interval': 500}
    with pytest.raises(UserError, match='labelled nothing for 100 steps'):
        smoke('night_bdd', tmp_path, options, from_checkpoint=burn_in / 'model.pth')


def test_a_class_with_too_many_labels_is_held_back_and_no_other_is_let_go():
    teacher = Teacher(torch.nn.Identity(), ['car', 'motor'], 'fp32', (1,))
    teacher.sure = teacher.least_sure = torch.tensor([0.4, 0.4])
    teacher.source_rates = torch.tensor([10, 0.1])
    for _ in range(500):  # as if each class had scores spread evenly from 0 to 1
        teacher.restrain(torch.tensor([5, 2]) * (1 - teacher.sure), share=0.5, step=0.01)
    assert teacher.sure.tolist() == pytest.approx([0.4, 0.975], abs=0.01)


def test_it_resumes_to_the_same_weights(smoke, learnt, tmp_path):
    run = smoke('night_bdd', tmp_path, EAGER, from_checkpoint=learnt).work_dir
    unbroken = weights(run)
    for name in ('model.pth', 'iter_4.pth'):
        (run / name).unlink()
    options = EAGER | {'train_dataloader.num_workers': 1}
    assert not changed(weights(smoke('night_bdd', run, options, from_checkpoint=learnt).work_dir), unbroken)


def test_two_ranks_label_the_frames_that_one_does(smoke, scenes, learnt, tmp_path):
    options = dict(self_training=dict(EAGER['self_training'], frames=2, warmup=0))
    alone = smoke('night_bdd', tmp_path / 'one', options, from_checkpoint=learnt).work_dir
    command = ['train', alone / 'config.py', '--work-dir', tmp_path / 'two']
    assert jobs.statuses(jobs.start(command, tmp_path / 'log', ranks=2)) == [0, 0]
    one, two = (torch.load(tmp_path / name / 'iter_2.pth')['self_training']['labels'] for name in ('one', 'two'))
    assert list(one) == list(two)
    for frame in list(one)[:2]:  # the first step's, when the teachers were still the same
        assert len(one[frame]) > 0
        torch.testing.assert_close(one[frame], two[frame], atol=1e-3, rtol=0)
