import subprocess
import sys
from pathlib import Path

import cv2
import pytest

from mmnight import apis
from mmnight.cli.main import main

ROOT = Path(__file__).parents[2]


def test_the_demo_learns_and_says_what_it_is(tmp_path, capsys):
    assert main(['demo', '--work-dir', str(tmp_path)]) == 0
    said = capsys.readouterr().out
    demo = apis.demo(tmp_path)  # finds the finished runs
    assert min(demo.before['day']['AP50'], demo.after['day']['AP50']) > 50
    assert f'{demo.after["night"]["AP50"]:.2f}' in said
    assert 'synthetic' in said
    assert 'mmnight train' in said
    assert cv2.imread(str(demo.picture)).std() > 20
    assert str(tmp_path / 'report.html') in said
    assert f'{demo.after["night"]["AP50"]:.2f}' in demo.report.html.read_text(encoding='utf-8')


@pytest.mark.long
@pytest.mark.parametrize('origin', ['wheel', 'git'])
def test_the_demo_runs_outside_the_checkout(tmp_path, origin):
    """Installs the last commit, beside this environment's dependencies."""
    pip, package = [sys.executable, '-m', 'pip'], f'git+{ROOT.as_uri()}'
    if origin == 'wheel':
        subprocess.run([*pip, 'wheel', '--no-deps', '-w', tmp_path, package], check=True)
        (package,) = tmp_path.glob('*.whl')
    subprocess.run([*pip, 'install', '--no-deps', '--target', tmp_path / 'site', package], check=True)
    code = 'from mmnight import apis; import mmnight.config.files as f; print(f.SHIPPED); apis.demo()'
    said = subprocess.run(
        [sys.executable, '-c', code], cwd=tmp_path / 'site', capture_output=True, text=True, check=True
    )
    assert said.stdout.startswith(str(tmp_path / 'site/mmnight/configs'))
    assert (tmp_path / 'site/work_dirs/demo/detections.png').is_file()
    assert (tmp_path / 'site/work_dirs/demo/report.html').is_file()
