"""Jobs that are killed, stopped, or in each other's way."""

import os
import random
import re
import resource
import shutil
import signal
import time
from functools import partial
from pathlib import Path

import pytest

from tests.cluster import jobs
from tests.support import changed, weights

STEP = 'mmnight.engine.train_loop:TrainLoop._run_iter'
WORKERS = ['train_dataloader.num_workers=2', 'parent.train_dataloader.num_workers=2']


@pytest.mark.parametrize(
    ('config', 'function', 'call'),
    [
        ('cl_ewc_2w_bdd', 'mmnight.evaluation.metric:DomainMetric.save', 1),  # the burn-in has weights, no scores
        ('cl_ewc_2w_bdd', 'mmnight.engine.fisher:pseudo_collate', 2),
        ('cl_ewc_2w_bdd', 'torch:save', 6),  # the second run's second save
        ('gradual_bdd2idd', 'mmnight.engine.hooks.gradual_unfreeze:GradualUnfreezeHook._begin', 3),
        ('gradual_bdd2idd', 'mmnight.engine.hooks.checkpoint:resume_checkpoints', 6),  # saved, nothing deleted yet
    ],
)
def test_a_killed_run_resumes_to_the_same_weights(job, unbroken, tmp_path, config, function, call):
    job(config, tmp_path / 'run', prepare=partial(jobs.signal_at, function, call, signal.SIGKILL), status=-9)
    run = job(config, tmp_path / 'run', '--resume').work_dir
    assert not changed(weights(run), weights(unbroken(config)))
    assert not list(tmp_path.rglob('*.partial'))


@pytest.mark.long
@pytest.mark.parametrize('config', ['cl_ewc_2w_bdd', 'gradual_bdd2idd'])
def test_runs_killed_at_twenty_random_moments_resume_to_the_same_weights(job, arguments, unbroken, tmp_path, config):
    expected = weights(unbroken(config))
    start = time.monotonic()
    job(config, tmp_path / 'timed/run', options=WORKERS)
    duration, moments, killed = time.monotonic() - start, random.Random(0), 0
    while killed < 20:
        run = tmp_path / 'killed/run'
        shutil.rmtree(run.parent, ignore_errors=True)
        (process,) = jobs.start(arguments(config, run, options=WORKERS), tmp_path / 'log')
        time.sleep(moments.uniform(0.1, 1) * duration)
        if process.is_alive():
            os.killpg(process.pid, signal.SIGKILL)
        killed += jobs.statuses([process]) == [-9]
        assert not changed(weights(job(config, run, '--resume').work_dir), expected)


@pytest.mark.parametrize('number', [signal.SIGTERM, signal.SIGINT])
def test_a_signal_to_the_group_saves_where_the_run_stands(job, unbroken, tmp_path, number):
    signalled = partial(jobs.signal_at, STEP, 6 + 3, number)
    stopped = job('cl_ewc_2w_bdd', tmp_path / 'run', options=WORKERS, prepare=signalled, status=128 + number)
    assert 'Traceback' not in stopped.output
    assert 'Resumed at iteration 3' in job('cl_ewc_2w_bdd', stopped.work_dir, '--resume').output
    assert not changed(weights(stopped.work_dir), weights(unbroken('cl_ewc_2w_bdd')))


def test_a_stop_waits_for_accumulated_gradients(job, tmp_path):
    options = ['optim_wrapper.accumulative_counts=3']
    signalled = partial(jobs.signal_at, STEP, 1, signal.SIGTERM)
    job('day_only_bdd', tmp_path / 'run', options=options, prepare=signalled, status=143)
    assert [path.name for path in tmp_path.glob('run/*.pth')] == ['iter_3.pth']
    resumed, whole = (job('day_only_bdd', tmp_path / name, '--resume', options=options) for name in ('run', 'whole'))
    assert not changed(weights(resumed.work_dir), weights(whole.work_dir))


def test_jobs_that_start_together_share_a_burn_in_or_keep_theirs_apart(arguments, unbroken, tmp_path):
    runs = dict(day_longer_bdd=[], fourier_ft_bdd=[], oracle_bdd=['parent.train_cfg.max_iters=5'])
    started = [jobs.start(arguments(name, tmp_path / name, options=runs[name]), tmp_path / 'log') for name in runs]
    assert [jobs.statuses(processes) for processes in started] == [[0]] * 3, (tmp_path / 'log').read_text()
    assert sorted(len(list(run.glob('*/*.log'))) for run in tmp_path.glob('day_only_bdd*')) == [1, 1]
    assert not changed(weights(tmp_path / 'day_longer_bdd'), weights(unbroken('day_longer_bdd')))


def small_disk():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))


def test_a_full_disk_is_named_and_loses_nothing(job, unbroken, tmp_path):
    job('day_only_bdd', tmp_path, prepare=partial(jobs.signal_at, STEP, 3, signal.SIGTERM), status=143)
    saved = {path: path.read_bytes() for path in tmp_path.glob('*.p*') if path.suffix != '.py'}
    output = job('day_only_bdd', tmp_path, '--resume', prepare=small_disk, status=1).output
    assert 'no room left' in output.splitlines()[-1]
    assert 'Traceback' not in output
    assert {path: path.read_bytes() for path in tmp_path.glob('*.p*') if path.suffix != '.py'} == saved
    assert not changed(weights(job('day_only_bdd', tmp_path, '--resume').work_dir), weights(unbroken('day_only_bdd')))


@pytest.mark.long
def test_memory_levels_off_over_2000_iterations_with_two_workers(arguments, tmp_path):
    """The proportional size of the process and its four workers, which counts shared pages once."""

    def megabytes(pid):
        children = Path(f'/proc/{pid}/task/{pid}/children').read_text().split()
        own = re.search(r'Pss: +(\d+)', Path(f'/proc/{pid}/smaps_rollup').read_text())[1]
        return int(own) / 1000 + sum(map(megabytes, children))

    options = [*WORKERS, 'train_cfg.max_iters=2100', 'default_hooks.checkpoint.interval=100']
    (process,), sizes = jobs.start(arguments('cl_ewc_2w_bdd', tmp_path / 'run', options=options), tmp_path / 'log'), []
    for iteration in (500, 1000, 1500, 2000):
        while process.is_alive() and not (tmp_path / f'run/iter_{iteration}.pth').exists():
            time.sleep(0.2)
        sizes.append(megabytes(process.pid))
    print('MB:', sizes)
    assert jobs.statuses([process]) == [0]
    assert sizes[-1] < sizes[1] * 1.02
