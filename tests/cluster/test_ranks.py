"""Several ranks on a CPU."""

import json
import signal
from functools import partial

import pytest
import torch

from tests.cluster import jobs
from tests.support import changed, logged, weights

SGD = "optim_wrapper.optimizer={'_delete_':True,'type':'SGD','lr':0.01,'momentum':0.9,'weight_decay':0}"
CONTRASTIVE_SGD = "contrastive.optimizer={'_delete_':True,'type':'SGD','lr':0.05}"
METHODS = ['oracle_bdd', 'night_bdd', 'ewc_bdd', 'cl_ewc_bdd', 'cl_ewc_2w_bdd', 'cl_ewc_2w_symmetric_bdd']
METHODS += ['cl_ewc_2w_no_contrast_bdd', 'cl_ewc_2w_frcnn_bdd', 'gradual_bdd2idd', 'unfreeze_rpn_fpn_bdd2idd']
METHODS += ['adapters_bdd2idd', 'night_adapters_frcnn_bdd']


@pytest.fixture(scope='module')
def home(tmp_path_factory):
    return tmp_path_factory.mktemp('ranks')


@pytest.mark.parametrize('config', METHODS)
def test_ranks_hold_equal_state_at_every_step_and_log_the_scores_of_the_saved_file(job, home, tmp_path, config):
    run = job(config, home / config, ranks=2, options=[jobs.COMPARED, 'val_dataloader.batch_size=2']).work_dir
    assert (run / 'compared').exists()
    test = ['test', run / 'config.py', run / 'model.pth', '--work-dir', tmp_path / 'test']
    assert jobs.statuses(jobs.start(test, tmp_path / 'log')) == [0]
    files = ['metrics.json', *(f'predictions/{path.name}' for path in run.glob('predictions/*'))]
    assert [(run / file).read_text() for file in files] == [(tmp_path / 'test' / file).read_text() for file in files]
    for name, scores in json.loads((run / 'metrics.json').read_text()).items():
        assert logged(run, f'{name}/AP50')[-1] == scores['AP50']


def test_a_head_may_be_idle_on_one_rank_and_a_plateau_ends_a_stage_on_all(job, home, countries):
    stages = "stages=[{'train':['head'],'plateau':{'window':1,'min_gain':0.02}},{'train':['rpn_head']}]"
    targets = [flag for name, path in countries.items() for flag in ('--target', f'{name}={path}')]
    options = [jobs.COMPARED, stages, 'rates.neck=(0,0)']
    assert 'Stage 1 ended' in job('gradual_bdd2idd', home / 'mixed', *targets, ranks=2, options=options).output


@pytest.mark.parametrize(('ranks', 'batch'), [(2, 4), (2, 1)])
def test_ranks_match_one_process_at_the_same_global_batch(job, tmp_path, ranks, batch):
    options = [jobs.FROZEN_NORMS, SGD, f'train_dataloader.batch_size={batch}', 'auto_scale_lr.enable=True']
    one, several = (job('day_only_bdd', tmp_path / str(n), ranks=n, options=options).work_dir for n in (1, ranks))
    assert changed(weights(one), weights(one, 'iter_4.pth'))
    torch.testing.assert_close(weights(several), weights(one), rtol=1e-4, atol=1e-6)
    assert logged(several, 'loss') == pytest.approx(logged(one, 'loss'), rel=1e-4)


@pytest.mark.parametrize('how', [dict(ranks=2), dict(ranks=4), dict(flags=['--accumulate', 2])])
def test_fisher_and_the_contrastive_step_do_not_depend_on_ranks_or_accumulation(job, home, burn_in, tmp_path, how):
    start = ['--resume', '--from', burn_in / 'model.pth']
    plain = job('ewc_bdd', home / 'plain', *start, options=[CONTRASTIVE_SGD]).work_dir
    flags, ranks = how.get('flags', []), how.get('ranks', 1)
    shared = job('ewc_bdd', tmp_path, *start, *flags, ranks=ranks, options=[CONTRASTIVE_SGD]).work_dir
    expected, found = (torch.load(run / 'iter_4.pth', weights_only=True)['contrastive_ewc'] for run in (plain, shared))
    assert sum(tensor.sum() for name, tensor in expected['ewc'].items() if 'fisher' in name) > 0
    torch.testing.assert_close(found['ewc'], expected['ewc'], rtol=1e-4, atol=1e-10)
    torch.testing.assert_close(found['siamese'], expected['siamese'], rtol=1e-3, atol=1e-4)


def test_a_signal_to_one_rank_stops_all_and_the_run_resumes_on_another_number(job, tmp_path):
    options = [jobs.FROZEN_NORMS, SGD]
    signalled = partial(jobs.signal_at, 'mmnight.engine.train_loop:TrainLoop._run_iter', 3, signal.SIGTERM)
    run = job('day_only_bdd', tmp_path / 'run', ranks=2, options=options, prepare=signalled, status=143).work_dir
    assert 'Resumed at iteration 3' in job('day_only_bdd', run, '--resume', options=options).output
    unbroken = job('day_only_bdd', tmp_path / 'unbroken', options=options).work_dir
    torch.testing.assert_close(weights(run), weights(unbroken), rtol=1e-4, atol=1e-6)


def test_a_batch_that_the_ranks_cannot_share_is_refused_once(job, tmp_path):
    options = ['train_dataloader.batch_size=9']
    (line,) = job('day_only_bdd', tmp_path, ranks=2, options=options, status=1).output.splitlines()
    assert line.endswith('batch_size is 9 for the whole job, which 2 ranks cannot share. These can: 1, 3, 9.')
