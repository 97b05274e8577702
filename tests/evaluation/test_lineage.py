import shutil

import pytest

from mmnight.errors import UserError
from mmnight.evaluation.lineage import group_runs
from mmnight.evaluation.stored_runs import StoredRun
from tests.stored import write_data, write_run, write_scores


@pytest.fixture
def run(tmp_path):
    data = {'day': write_data(tmp_path / 'data')}
    return lambda name, **options: write_run(tmp_path / name, data, {'day': 0.5}, **options)


def grouped(*folders):
    return {group.name: [run.path for run in group.runs] for group in group_runs([*map(StoredRun.open, folders)])}


def test_runs_group_only_if_their_whole_chains_differ_only_in_seed(run):
    parents = [run(f'burn-{seed}', seed=seed, method='burn') for seed in (0, 1)]
    first = run('a', parent=parents[0], method='a')
    second = run('a-seed1', seed=1, parent=parents[1], method='a')
    stranger = run('a-seed2', seed=2, parent=run('other-burn', seed=2), method='a')
    repeat = run('again', parent=parents[0], method='a')
    assert grouped(parents[0], second, stranger, first, repeat, parents[1]) == {
        'burn-0 (2 seeds)': parents,
        'a (2 seeds)': [first, second],
        'a-seed2': [stranger],
        'again': [repeat],
    }
    assert grouped(first, second) == {'starting weights': parents, 'a (2 seeds)': [first, second]}


def test_seeds_still_group_when_their_parents_are_gone(run, tmp_path):
    seeds = [run(f'a{end}', seed=n, parent=tmp_path / f'burn{end}', method='a') for n, end in enumerate(['', '-seed1'])]
    assert grouped(run('baseline'), *seeds)['a (2 seeds)'] == seeds


def test_runs_of_one_name_go_by_their_paths(run):
    folders = run('old/run', method='a'), run('new/run', method='b')
    assert list(grouped(*folders)) == list(map(str, folders))


def test_the_start_is_the_runs_own_scores_or_else_its_parent(run, tmp_path):
    child = run('runs/child', parent=run('runs/parent'))
    assert grouped(child)['starting weights'] == [tmp_path / 'runs/parent']
    copy = shutil.copytree(tmp_path / 'runs', tmp_path / 'copy')
    assert grouped(copy / 'child')['starting weights'] == [copy / 'parent']
    write_scores(child / 'start', {'day': tmp_path / 'data'}, {'day': 0.1})
    assert grouped(child)['starting weights'] == [child / 'start']


def test_a_parent_from_elsewhere_is_not_mistaken_for_a_sibling_of_its_name(run):
    parent, _ = run('elsewhere/parent'), run('runs/parent')
    assert grouped(run('runs/child', parent=parent))['starting weights'] == [parent]


@pytest.mark.parametrize('case', ['no parent', 'parent gone', 'from mid-training', 'only tested'])
def test_with_no_known_start_it_asks_for_a_baseline(run, case):
    parent = run('parent')
    child = run('child', parent=None if case == 'no parent' else parent)
    if case == 'parent gone':
        shutil.rmtree(parent)
    if case == 'from mid-training':
        (child / 'config.py').write_text((child / 'config.py').read_text().replace('model.pth', 'iter_5.pth'))
    if case == 'only tested':
        (child / 'run.json').unlink()
    with pytest.raises(UserError, match='Give a baseline run'):
        grouped(child)


def test_a_config_is_never_run(run, tmp_path):
    folder, action = run('run'), f'open({str(tmp_path / "ran")!r}, "w")'
    saved = (folder / 'config.py').read_text()
    (folder / 'config.py').write_text(f'{action}\n{saved}')
    assert list(StoredRun.open(folder).domains) == ['day']
    (folder / 'config.py').write_text(f'{saved}\nload_from = {action}')
    with pytest.raises(UserError, match='not a config as mmnight saves it'):
        StoredRun.open(folder)
    assert not (tmp_path / 'ran').exists()


def test_a_resumed_runs_logs_join_up(run):
    folder = run('run')
    (log := folder / '20200102_000000/vis_data/scalars.json').parent.mkdir(parents=True)
    log.write_text('{"loss": 7, "step": 3}\n{"loss": 8, "step": 4}\n{"loss": 9, "st')
    assert StoredRun.open(folder).scalars()['loss'] == {1: 1, 2: 0.5, 3: 7, 4: 8}
