"""The shell scripts, on torchrun. Slurm's commands are stand-ins that run the job here."""

import os
import signal
import time

import pytest

from tests.cluster import jobs
from tests.cluster.jobs import output_of, script
from tests.support import changed, weights

SLURM = dict(
    sbatch="""echo "sbatch $*" >>"$CALLS"; while [[ $1 != *.sh ]]; do shift; done
        cp "$1" "$CALLS.sh"; SLURM_JOB_ID=7 SLURM_JOB_NODELIST=here SLURM_CPUS_PER_TASK=2 bash "$CALLS.sh" "${@:2}" """,
    srun='SLURM_NODEID=0 exec "${@:3}"',
    scontrol='if [[ $1 == show ]]; then echo 127.0.0.1; else echo "scontrol $*" >>"$CALLS"; fi',
    squeue='echo "$STATE"',
    python='echo "python $*" >>"$CALLS"; exit "$STATUS"',
)


def test_two_nodes_equal_two_ranks_on_one_and_dist_test_scores_the_same(job, arguments, tmp_path):
    _, config, *flags = arguments('cl_ewc_2w_bdd', run := tmp_path / 'nodes/run')
    cluster = dict(NNODES='2', PORT=str(jobs.free_port()))
    mine = jobs.comparing(config, tmp_path)
    nodes = [script('dist_train.sh', mine, 1, *flags, NODE_RANK=str(node), **cluster) for node in range(2)]
    assert ['traffic light' in output_of(node) for node in nodes] == [True, False]
    assert (run / 'compared').exists()
    assert not changed(weights(run), weights(job(config, tmp_path / 'ranks/run', ranks=2).work_dir))

    flags = ['--work-dir', tmp_path / 'test', '--out', tmp_path / 'out.pkl']
    output_of(script('dist_test.sh', run / 'config.py', run / 'model.pth', 2, *flags))
    assert (tmp_path / 'test/predictions/night.json').read_text() == (run / 'predictions/night.json').read_text()
    assert (tmp_path / 'out.pkl').is_file()


def test_sigterm_to_the_scripts_group_saves(arguments, tmp_path):
    options = ['train_cfg.max_iters=100000', 'train_dataloader.num_workers=1']
    _, config, *flags = arguments('day_only_bdd', tmp_path, options=options)
    process = script('dist_train.sh', config, 2, *flags)
    while process.poll() is None and not list(tmp_path.glob('iter_*.pth')):
        time.sleep(0.1)
    os.killpg(process.pid, signal.SIGTERM)
    assert 'saved and stopped' in output_of(process, 143)


def test_a_mistake_is_one_line():
    (line,) = output_of(script('dist_train.sh', 'cl_ewc_2w_bd', 2), 1).splitlines()
    assert line.endswith("Did you mean 'cl_ewc_2w_bdd'?")


@pytest.mark.parametrize(
    ('status', 'state', 'requeued'),
    [(143, 'RUNNING', True), (143, 'COMPLETING', False), (1, 'RUNNING', False), (0, 'RUNNING', False)],
)
def test_slurm_requeues_a_job_that_was_stopped_and_not_cancelled(tmp_path, status, state, requeued):
    for name, body in SLURM.items():
        (tmp_path / name).write_text(f'#!/usr/bin/env bash\n{body}\n')
        (tmp_path / name).chmod(0o755)
    stand_ins = dict(PATH=f'{tmp_path}:{os.environ["PATH"]}', PYTHON='python', CALLS=str(tmp_path / 'calls'))
    flags = ['gpu', 'job', 'cl_ewc_2w_bdd', 'my runs/a', '--seed', 1]
    output_of(script('slurm_train.sh', *flags, GPUS='16', STATUS=str(status), STATE=state, **stand_ins), status)
    submitted, started, *after = (tmp_path / 'calls').read_text().splitlines()
    assert '--nodes 2' in submitted
    assert '--nnodes 2 --node-rank 0 --nproc-per-node 8' in started
    assert started.endswith('train cl_ewc_2w_bdd --work-dir my runs/a --resume --seed 1')
    assert after == ['scontrol requeue 7'] * requeued
