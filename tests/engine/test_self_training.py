import copy
import math
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import torch
from mmdet.models import YOLOF

from mmnight.datasets.sampler import Draw
from mmnight.datasets.views import ViewDataset
from mmnight.engine.hooks.self_training import SelfTrainingHook
from mmnight.engine.teacher import Teacher
from mmnight.errors import UserError
from mmnight.methods.thresholds import threshold_at_chance
from tests.support import changed, logged, weights

EAGER = {'self_training.window': 4, 'self_training.sure': 0.05, 'self_training.threshold_images': 10}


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


@pytest.mark.parametrize('seed', range(4))
def test_a_box_is_carried_onto_the_same_pixels_of_the_hard_view(tmp_path, seed):
    frame = np.zeros((100, 200, 3), np.uint8)
    frame[20:60, 30:90] = 255
    cv2.imwrite(str(tmp_path / 'a.png'), frame)
    views = ViewDataset(np.array([f'{tmp_path}/a.png']), (150, 150), (0.5, 1), (0.6, 1.6))[Draw(0, seed)]

    def bright(view):
        y, x = (view[0] > 127).nonzero().T
        return torch.tensor([[x.min(), y.min(), x.max() + 1, y.max() + 1]], dtype=torch.float32)

    assert views.plain.shape == (3, 75, 150)
    torch.testing.assert_close(views.carry(bright(views.plain)), bright(views.hard), atol=1.2, rtol=0)


def test_the_student_trains_on_the_teachers_labels_and_the_teacher_is_its_average(smoke, learnt, monkeypatch):
    seen, loss, after_iter = SimpleNamespace(batches=[], students=[]), YOLOF.loss, SelfTrainingHook.after_train_iter

    def watch(hook, runner, **kwargs):
        seen.students.append(copy.deepcopy(runner.model.state_dict()))
        after_iter(hook, runner, **kwargs)

    monkeypatch.setattr(YOLOF, 'loss', lambda self, x, samples: seen.batches.append(samples) or loss(self, x, samples))
    monkeypatch.setattr(SelfTrainingHook, 'after_train_iter', watch)
    run = smoke('night_bdd', 'watched', EAGER, from_checkpoint=learnt).work_dir

    assert [['domain' in sample for sample in batch] for batch in seen.batches] == [[True, False, True, False]] * 4
    pseudo = sum(len(sample.gt_instances) for batch in seen.batches for sample in batch[1::2])
    classes = torch.load(learnt, weights_only=True)['meta']['classes']
    assert sum(logged(run, f'pseudo_{name}')[-1] for name in classes) == pytest.approx(pseudo / 8)
    assert pseudo > 0

    teacher = torch.load(run / 'iter_4.pth', weights_only=True)['self_training']
    for name, average in weights(learnt.parent).items():
        if average.is_floating_point():
            for student in seen.students:
                average = 0.75 * average + 0.25 * student[name]
            torch.testing.assert_close(teacher[f'detector.{name}'], average)
    assert not changed(weights(run), seen.students[-1])


def test_a_teacher_that_sees_nothing_stops_the_run(smoke, burn_in, tmp_path, monkeypatch):
    monkeypatch.setattr(Teacher, 'measure', lambda *_: torch.full((3, 9), 2.0))
    options = {'train_cfg.max_iters': 200, 'default_hooks.checkpoint.interval': 500}
    with pytest.raises(UserError, match='labelled nothing for 100 steps'):
        smoke('night_bdd', tmp_path, options, from_checkpoint=burn_in / 'model.pth')


def test_a_class_with_too_many_labels_is_held_back_and_no_other_is_let_go():
    teacher = Teacher(torch.nn.Identity(), ['car', 'motor'], 'fp32')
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
