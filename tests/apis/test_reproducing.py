import shlex
import shutil

import numpy as np
import pytest

from mmnight import apis
from mmnight.apis.result import Result
from mmnight.cli.main import main
from mmnight.config.shipped import SHIPPED, shipped_configs
from mmnight.config.tables import read_table
from mmnight.datasets.domains import Domain
from mmnight.errors import UserError
from mmnight.evaluation.predictions import read_predictions
from tests.stored import rescored, write_data, write_run
from tests.support import changed, weights

TABLE = """
baseline: base
oracle: best
common: [car, bus]
published: [Paper]
rows:
  - {config: base, seeds: 2, published: [1.50]}
  - {config: mine, seeds: 3}
  - {config: best}
  - {config: absent, published: [a|b]}
"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cells(markdown):
    header, _, *rows = (line.removeprefix('| ').removesuffix(' |').split(' | ') for line in markdown.splitlines())
    return {row[0]: dict(zip(header, row, strict=True)) for row in rows}


@pytest.mark.parametrize('rides', [None, 'odd', 'even'])
def test_the_cells_are_pycocotools_scores_on_those_rides(tmp_path, monkeypatch, rides):
    monkeypatch.setattr(apis, 'train', lambda *_, **__: Result(tmp_path, {}))  # the runs are made up
    data = {name: write_data(tmp_path / name, seed=seed) for seed, name in enumerate(['day', 'night'])}
    (tmp_path / 'table.yaml').write_text(TABLE)
    kept = dict(
        day=np.ones(24, int), night=((np.arange(24) // 3 % 2 == (rides == 'odd')) | (rides is None)).astype(int)
    )
    scores = {}
    for name, skill, seeds in [('base', 0.3, 2), ('mine', 0.7, 2), ('best', 0.9, 1)]:
        for seed in range(seeds):
            folder = tmp_path / 'work_dirs' / (f'{name}-seed{seed}' if seed else name)
            write_run(folder, data, dict(day=0.8, night=skill), seed)
            for domain, path in data.items():
                truth = Domain(str(path), domain, 'val').frames()
                found = read_predictions(folder / f'predictions/{domain}.json', truth)
                scores.setdefault((name, domain), []).append(rescored(truth, found, kept[domain])[0]['AP50'])

    table = cells(apis.reproduce('table.yaml', train=False, rides=rides, plot='plot.svg').markdown)
    assert all(f'<!-- {text} -->' in (tmp_path / 'plot.svg').read_text() for text in ('mine', 'AP50 lost on day'))
    for (name, domain), own in scores.items():
        spread = f' ± {np.std(own, ddof=1):.1f}' if len(own) > 1 else ''
        assert table[name][f'{domain} AP50'] == table[name][f'{domain} common'] == f'{np.mean(own):.1f}{spread}'
    base, mine, best = (np.mean(scores[name, 'night']) for name in ('base', 'mine', 'best'))
    assert table['mine']['AP50 gain'].startswith(f'{mine - base:+.1f} (')
    assert [row['Gap closed'] for row in table.values()] == ['0%', f'{(mine - base) / (best - base):.0%}', '100%', '']
    assert [(row['Seeds'], row['Paper']) for row in table.values()] == [
        ('2', '1.50'),
        ('2', ''),
        ('1', ''),
        ('0', r'a\|b'),
    ]


def test_it_trains_only_what_is_missing_and_its_jobs_do_the_same(scenes, tmp_path, capsys):
    (tmp_path / 'my method.py').write_text("_base_ = 'day_longer_bdd.py'")
    (tmp_path / 't.yaml').write_text(
        'rows: [{config: my method.py, seeds: 2}, {config: enhanced_test_bdd, train: false}]'
    )
    command = ['reproduce', 't.yaml', f'--source={scenes}', '--preset=smoke', '--precision=fp32', '--cfg-options']
    command += ['parent.randomness.seed=0', 'pipeline.size=(128, 96)']

    def printed(*more):
        capsys.readouterr()
        assert main([*command, *more]) == 0
        return capsys.readouterr().out

    first, second = printed('--jobs').splitlines()
    assert not (tmp_path / 'work_dirs').exists()
    assert main(shlex.split(second)[1:]) == 0
    assert printed('--jobs').splitlines() == [first]
    done = (tmp_path / 'work_dirs/my method-smoke-seed1/model.pth').stat().st_mtime_ns
    assert [row['Seeds'] for row in cells(printed()).values()] == ['2', '0']
    assert printed('--jobs') == ''

    parent, *runs = sorted((tmp_path / 'work_dirs').iterdir())
    assert [run.name for run in (parent, *runs)] == ['day_only_bdd-smoke', 'my method-smoke', 'my method-smoke-seed1']
    assert changed(*map(weights, runs))
    assert (runs[1] / 'model.pth').stat().st_mtime_ns == done


def test_a_folder_that_holds_another_config_or_seed_is_left_out(smoke, scenes, tmp_path, caplog):
    (tmp_path / 't.yaml').write_text(
        'rows: [{config: day_only_bdd, seeds: 2}, {config: day_longer_bdd}, {config: oracle_bdd}]'
    )
    for trained, called in [
        ('day_only_bdd', 'day_only_bdd-smoke'),
        ('day_only_bdd', 'day_only_bdd-smoke-seed1'),
        ('day_longer_bdd', 'oracle_bdd-smoke'),
    ]:
        shutil.copytree(smoke(trained).work_dir, tmp_path / 'work_dirs' / called)
    flags = dict(source=scenes, preset='smoke', precision='fp32')
    apis.train('day_longer_bdd', from_checkpoint='work_dirs/day_only_bdd-smoke/model.pth', **flags)
    table = cells(apis.reproduce('t.yaml', train=False, **flags).markdown)
    assert [row['Seeds'] for row in table.values()] == ['1', '1', '0']
    assert 'randomness.seed: 0 -> 1' in caplog.text
    assert 'oracle_bdd-smoke is left out' in caplog.text


def test_the_shipped_tables_name_shipped_configs():
    tables = [read_table(path) for path in SHIPPED.glob('tables/*.yaml')]
    assert len(tables) == 4
    assert {row.config for table in tables for row in table.rows} <= shipped_configs().keys()


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        ('rows: [{config: a, seed: 3}]', 'unknown field `seed`'),
        ('baseline: b\nrows: [{config: a}]', "No row has the config 'b'"),
        ('rows: [{config: a}, {config: other/a.py}]', 'would share a work dir'),
        ('rows: [{config: a, published: [1]}]', 'more published figures'),
        ('rows: [{config: a}]', 'holds no finished run'),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    (tmp_path / 'table.yaml').write_text(text)
    with pytest.raises(UserError, match=message):
        apis.reproduce('table.yaml', train=False)
