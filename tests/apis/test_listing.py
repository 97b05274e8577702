import runpy
import subprocess
import sys

from mmnight.config.shipped import SHIPPED


def test_configs_prints_each_configs_docstring_without_importing_torch():
    command = [sys.executable, '-X', 'importtime', '-m', 'mmnight', 'configs']
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    lines = dict(line.split(maxsplit=1) for line in done.stdout.splitlines())
    assert lines.keys() == {
        path.stem for own in ('', 'ablations/', 'protocols/') for path in SHIPPED.glob(f'{own}*.py')
    }
    assert lines['cl_ewc_2w_bdd'] == runpy.run_path(SHIPPED / 'cl_ewc_2w_bdd.py')['__doc__']
    assert 'torch' not in done.stderr
