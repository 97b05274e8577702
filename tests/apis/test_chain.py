"""Chained runs, resuming, and all that is refused before training."""

import shutil

import cv2
import pytest
import torch
from mmengine.config import Config

from mmnight import apis
from mmnight.engine.run_folder import RunFolder
from mmnight.engine.train_loop import TrainLoop
from mmnight.errors import UserError
from tests.support import changed, edited_copy, weights


@pytest.fixture
def train(scenes, tmp_path, monkeypatch):
    """Trains into the default work dirs of an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda config, **flags: apis.train(config, **dict(source=scenes, preset='smoke', precision='fp32') | flags)


def folders(tmp_path):
    return sorted(path.name for path in tmp_path.glob('work_dirs/*'))


def test_variants_share_a_burn_in_only_while_its_settings_seed_and_data_match(train, scenes, tmp_path):
    train('day_longer_bdd')
    train('fourier_ft_bdd', source=shutil.copytree(scenes, tmp_path / 'moved'))
    assert folders(tmp_path) == ['day_longer_bdd-smoke', 'day_only_bdd-smoke', 'fourier_ft_bdd-smoke']
    train('day_longer_bdd', seed=1)
    edited = edited_copy(scenes, tmp_path / 'edited', lambda frames: frames[0]['labels'].pop())
    train('day_longer_bdd', source=edited, work_dir='work_dirs/edited')
    parents = [name for name in folders(tmp_path) if name.startswith('day_only_bdd-smoke')]
    assert len(parents) == 3
    assert 'day_only_bdd-smoke-seed1' in parents


def test_from_takes_the_parents_place(train, smoke, burn_in, tmp_path):
    run = train('day_longer_bdd', from_checkpoint=burn_in / 'model.pth')
    assert folders(tmp_path) == ['day_longer_bdd-smoke']
    assert not changed(weights(run.work_dir), weights(smoke('day_longer_bdd').work_dir))


def test_a_dry_run_writes_no_run(train, tmp_path):
    assert train('cl_ewc_2w_bdd', dry_run=True).metrics is None
    assert not folders(tmp_path)


def test_nothing_is_overwritten(train, scenes, tmp_path):
    run = train('day_only_bdd')
    files = {path: path.read_bytes() for path in run.work_dir.rglob('*') if path.is_file()}
    with pytest.raises(UserError, match='holds a finished run'):
        train('day_only_bdd')
    with pytest.raises(UserError, match=r'optim_wrapper\.optimizer\.lr: 0\.001 -> 0\.5'):
        train('day_only_bdd', resume=True, cfg_options={'optim_wrapper.optimizer.lr': 0.5})
    assert train('day_only_bdd', resume=True).metrics == run.metrics

    flags = dict(config='day_only_bdd', checkpoint=run.work_dir / 'model.pth', source=scenes, preset='smoke')
    with pytest.raises(UserError, match='holds a run or its scores'):
        apis.test(work_dir=run.work_dir, **flags)
    tested = [apis.test(**flags).work_dir for _ in range(2)]
    assert tested[0] != tested[1]
    with pytest.raises(UserError, match='would overwrite'):
        train('day_only_bdd', work_dir=tested[0])
    assert {path: path.read_bytes() for path in run.work_dir.rglob('*') if path.is_file()} == files


def test_two_jobs_cannot_write_to_one_folder(train, tmp_path):
    with RunFolder(tmp_path / 'busy').locked(), pytest.raises(UserError, match='Another job'):
        train('day_only_bdd', work_dir=tmp_path / 'busy')


@pytest.mark.parametrize(
    ('config', 'stop'),
    [
        ('cl_ewc_2w_bdd', 3),
        ('cl_ewc_2w_bdd', 9),
        ('cl_ewc_bdd', 9),
        ('ewc_bdd', 9),
        ('oracle_bdd', 9),
        ('cl_ewc_2w_frcnn_bdd', 9),
    ],
)
def test_a_run_broken_anywhere_in_its_chain_resumes_to_the_same_weights(
    train, smoke, tmp_path, monkeypatch, config, stop
):
    """The burn-in has 6 iterations and the next run 4. The chain is moved, and resumes with loader workers."""
    run_iter, steps = TrainLoop._run_iter, []

    def count(loop, batch):
        steps.append(loop.iter)
        if len(steps) == stop + 1:
            raise KeyboardInterrupt
        run_iter(loop, batch)

    unbroken = smoke(config).work_dir
    monkeypatch.setattr(TrainLoop, '_run_iter', count)
    with pytest.raises(KeyboardInterrupt):
        train(config)
    with pytest.raises(UserError, match='Add --resume'):
        train(config)
    moved = (tmp_path / 'work_dirs').rename(tmp_path / 'moved') / f'{config}-smoke'
    train(config, resume=True, work_dir=moved, cfg_options={'train_dataloader.num_workers': 2})
    assert steps[stop + 1] == 2
    assert not changed(weights(moved), weights(unbroken))


def test_a_started_run_resumes_without_its_parent(train, tmp_path):
    run = train('day_longer_bdd')
    shutil.rmtree(tmp_path / 'work_dirs/day_only_bdd-smoke')
    (run.work_dir / 'metrics.json').unlink()
    assert train('day_longer_bdd', resume=True).metrics == run.metrics
    assert folders(tmp_path) == ['day_longer_bdd-smoke']


def test_a_diverging_run_stops_before_it_replaces_a_checkpoint(train, tmp_path):
    with pytest.raises(UserError, match=r'diverged.*Lower optim_wrapper\.optimizer\.lr'):
        train('day_only_bdd', cfg_options={'optim_wrapper.optimizer.lr': 1e30})
    for saved in tmp_path.glob('work_dirs/*/*.pth'):
        assert all(tensor.isfinite().all() for tensor in weights(saved.parent, saved.name).values())


def test_a_damaged_training_image_is_skipped_and_a_damaged_test_image_is_an_error(train, scenes, tmp_path, caplog):
    root = shutil.copytree(scenes, tmp_path / 'damaged')
    training, scored = (min(root.glob(f'images/100k/{split}/*')) for split in ('train', 'val'))
    whole = scored.read_bytes()
    for path in (training, scored):
        path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(UserError, match=rf'\A{scored} cannot be read'):
        train('day_only_bdd', source=root, cfg_options={'val_dataloader.num_workers': 1})
    assert f'{training} cannot be read' in caplog.text
    scored.write_bytes(whole)
    assert train('day_only_bdd', source=root, resume=True).metrics['day']['images'] == 5


def shrink(root):
    for path in root.rglob('*.jpg'):
        cv2.imwrite(str(path), cv2.imread(str(path))[::2, ::2])


@pytest.mark.parametrize(
    ('mistake', 'message'),
    [
        (lambda root: dict(source=root / 'absent'), 'no data set at .*absent. Give --source'),
        (lambda root: dict(source=root / 'images'), 'has no labels'),
        (lambda root: shutil.rmtree(root / 'images'), '10 have labels, but none of their image files'),
        (lambda root: dict(targets=[root / 'images/100k/val'], target_val=root), 'nothing is left to train on'),
        (shrink, r'boxes lie off their images.*\(112x64\)'),
        (lambda root: dict(cfg_options={'contrastive.pears': 2}), "hooks cannot be built.*Did you mean 'pairs'"),
        (lambda root: dict(cfg_options={'train_cfg.max_iter': 2}), "train_cfg cannot be built.*mean 'max_iters'"),
        (lambda root: dict(cfg_options={'model.test_cfg.score_thresh': 0}), "Did you mean 'score_thr'"),
        (lambda root: dict(cfg_options={'targets.nigth.sampling.every': 1}), "no target 'nigth'. Did you mean"),
        (lambda root: dict(cfg_options={'randomness.sed': 1}), "Did you mean 'seed'"),
        (lambda root: dict(cfg_options={'schedule.warm_up': 1}), "Did you mean 'warmup'"),
        (lambda root: dict(cfg_options={'source.bdd.timeofdy': 'day'}), "Did you mean 'timeofday'"),
        (
            lambda root: dict(cfg_options={'model.neck.block_mid_channels': 4}),
            'day_only_bdd-smoke/model.pth does not fit',
        ),
        (lambda root: dict(cfg_options={'source.bdd.classes': ['cars']}), "no class 'cars'. Did you mean 'car'"),
        (lambda root: dict(cfg_options={'translated': str(root / 'labels')}), 'holds no image named like'),
        (lambda root: dict(cfg_options={'start_from': 'cl_ewc_2w_bdd'}), 'starts from itself'),
        (lambda root: dict(from_checkpoint=root / 'model.pth'), 'no checkpoint file'),
    ],
)
def test_a_mistake_in_any_stage_is_caught_before_training(train, scenes, tmp_path, mistake, message):
    root = shutil.copytree(scenes, tmp_path / 'data')
    with pytest.raises(UserError, match=message):
        train('cl_ewc_2w_bdd', **dict(source=root) | (mistake(root) or {}))
    assert not folders(tmp_path)


def test_a_checkpoint_from_a_later_format_is_refused(train, burn_in, tmp_path):
    checkpoint = torch.load(burn_in / 'model.pth', weights_only=True)
    checkpoint['meta']['format_version'] += 1
    torch.save(checkpoint, tmp_path / 'later.pth')
    with pytest.raises(UserError, match='Upgrade'):
        train('day_longer_bdd', from_checkpoint=tmp_path / 'later.pth')


def test_a_saved_config_trains_the_same_run_again(smoke, tmp_path):
    run = smoke('cl_ewc_2w_bdd').work_dir
    assert Config.fromfile(run / 'config.py').load_from.endswith('model.pth')
    assert not changed(weights(apis.train(run / 'config.py', work_dir=tmp_path).work_dir), weights(run))


def test_a_misspelt_section_of_a_config_file_is_refused(train, tmp_path):
    (tmp_path / 'mine.py').write_text("_base_ = 'cl_ewc_2w_bdd.py'\ncontrastiv = dict(pairs=2)")
    with pytest.raises(UserError, match="Did you mean 'contrastive'"):
        train('mine.py')
