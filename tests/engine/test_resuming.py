"""What a resumed run reads, when a run saves, and going on for longer."""

import json
import socket

import pytest
import torch

from mmnight.datasets import images
from mmnight.engine.hooks import checkpoint
from mmnight.errors import UserError
from tests.support import changed, logged, weights


@pytest.fixture
def train(smoke, tmp_path):
    return lambda config, iters, name='run', options=(), **flags: (
        smoke(config, tmp_path / name, {'train_cfg.max_iters': iters, **dict(options)}, **flags).work_dir
    )


def test_resuming_decodes_none_of_the_earlier_images(train, burn_in, monkeypatch):
    decode, decoded = images.cv2.imdecode, []
    flags = dict(from_checkpoint=burn_in / 'model.pth', options={'contrastive.size': (32, 32)})
    train('cl_ewc_2w_bdd', 30, **flags)
    monkeypatch.setattr(images.cv2, 'imdecode', lambda *args: decoded.append(1) or decode(*args))
    monkeypatch.setattr('mmnight.engine.runner.DomainRunner.take_statistics', lambda _: None)
    train('cl_ewc_2w_bdd', 31, **flags)
    batch, pairs, styles, scored = 2, 4, 4, 9
    assert batch + pairs + scored < len(decoded) <= batch + pairs + styles + scored


def test_a_slow_run_saves_by_the_clock(train, monkeypatch):
    clock = iter(range(0, 10**6, 240))  # four minutes pass at each look
    monkeypatch.setattr(checkpoint, 'time', type('Clock', (), dict(monotonic=lambda: next(clock))))
    options = {'default_hooks.checkpoint.interval': 500, 'default_hooks.checkpoint.max_keep_ckpts': -1}
    run = train('day_only_bdd', 7, options=options)
    assert sorted(path.name for path in run.glob('iter_*')) == ['iter_3.pth', 'iter_6.pth', 'iter_7.pth']


def test_a_longer_run_equals_one_that_was_as_long_from_the_start_and_keeps_its_first_results(train, tmp_path):
    short = weights(run := train('day_only_bdd', 4))
    scores = (run / 'metrics.json').read_text()
    with pytest.raises(UserError, match='Add --resume'):
        train('day_only_bdd', 7, resume=False)
    assert not changed(weights(train('day_only_bdd', 7)), weights(train('day_only_bdd', 7, 'whole')))
    assert not changed(weights(run / 'until_iter_4'), short)
    assert (run / 'until_iter_4/metrics.json').read_text() == scores
    with pytest.raises(UserError, match=r'max_iters: 7 -> 5'):
        train('day_only_bdd', 5)
    with pytest.raises(UserError, match=r'schedule|param_scheduler'):
        train('day_only_bdd', 9, options={'schedule.warmup': 3})


def test_a_decaying_rate_follows_the_longer_run_which_is_then_no_parent(train, smoke, tmp_path):
    options = {'schedule.decay': True, 'default_hooks.logger.interval': 1}
    train('day_only_bdd', 5, options=options)
    longer = logged(train('day_only_bdd', 9, options=options), 'lr')
    inherited = {f'parent.{key}': value for key, value in {**options, 'train_cfg.max_iters': 9}.items()}
    smoke('day_longer_bdd', tmp_path / 'child', inherited)
    whole = logged(tmp_path / 'day_only_bdd-smoke', 'lr')
    assert longer[5:] == whole[5:]
    assert longer[4] < whole[4]


def test_a_truncated_checkpoint_is_named_by_a_dry_run_and_the_one_before_it_still_resumes(train, burn_in):
    run = train('day_only_bdd', 6)
    for name in ('model.pth', 'iter_6.pth'):
        (run / name).write_bytes((run / name).read_bytes()[:5000])
        with pytest.raises(UserError, match=rf'(?s){name} is damaged or cut short.*Without that file'):
            train('day_only_bdd', 6, dry_run=True)
        (run / name).unlink()
    assert not changed(weights(train('day_only_bdd', 6)), weights(burn_in))


def test_a_foreign_object_in_a_resume_checkpoint_is_refused_and_nothing_changes(train):
    run = train('day_only_bdd', 4)
    (run / 'metrics.json').unlink()
    torch.save(torch.load(run / 'iter_4.pth', weights_only=True) | dict(extra=socket.AF_INET), run / 'iter_4.pth')
    files = {path: path.read_bytes() for path in run.rglob('*') if path.is_file()}
    with pytest.raises(UserError, match='could run code'):
        train('day_only_bdd', 4)
    assert {path: path.read_bytes() for path in run.rglob('*') if path.is_file()} == files


def test_a_run_keeps_the_scores_and_predictions_of_its_starting_weights(smoke, burn_in):
    start = smoke('day_longer_bdd').work_dir / 'start'
    for file in ('metrics.json', 'predictions/night.json'):
        assert json.loads((start / file).read_text()) == json.loads((burn_in / file).read_text())
    assert not (burn_in / 'start').exists()
