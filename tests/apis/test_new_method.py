import re
import sys
from pathlib import Path

import pytest

from tests.cluster import jobs
from tests.support import changed, logged, weights


@pytest.fixture
def config(tmp_path, monkeypatch):
    """The files of the how-to, as it prints them."""
    page = (Path(__file__).parents[2] / 'docs/new-method.md').read_text()
    for name, code in re.findall(r'^`(\w+\.py)`.*?```python\n(.*?)```', page, re.DOTALL | re.MULTILINE):
        (tmp_path / name).write_text(code)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, 'path', sys.path.copy())
    return 'tint_bdd.py'


def test_the_how_to_changes_training_and_resumes_exactly(config, smoke):
    run = smoke(config, 'tint').work_dir
    unbroken = weights(run)
    assert changed(unbroken, weights(smoke('day_longer_bdd').work_dir))
    assert logged(run, 'tint')[-1] < 128
    for name in ('model.pth', 'iter_4.pth'):
        (run / name).unlink()
    assert not changed(weights(smoke(config, 'tint').work_dir), unbroken)


def test_the_how_to_runs_on_two_ranks(config, scenes, burn_in, tmp_path):
    command = ['train', config, '--preset=smoke', '--source', scenes, '--from', burn_in / 'model.pth']
    assert jobs.statuses(jobs.start(command, tmp_path / 'log', ranks=2)) == [0, 0], (tmp_path / 'log').read_text()
    assert logged(tmp_path / 'work_dirs/tint_bdd-smoke', 'tint')[-1] < 128
