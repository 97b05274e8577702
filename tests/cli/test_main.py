import json
import subprocess
import sys
from pathlib import Path

import pytest

from mmnight.cli.main import build_parser, main
from tests.support import write_json

TOOLS = Path(__file__).parents[2] / 'tools'


def test_help_score_and_inspect_never_import_torch(scenes, burn_in):
    for arguments in (['train', '--help'], ['inspect', scenes], ['score', scenes, burn_in / 'predictions/day.json']):
        command = [sys.executable, '-X', 'importtime', '-m', 'mmnight', *arguments]
        imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        assert 'mmnight.cli' in imports
        assert 'torch' not in imports


def test_the_tools_train_and_test(scenes, tmp_path):
    flags = ['--preset', 'smoke', '--source', scenes, '--amp', '--launcher', 'none']
    for command in (
        [TOOLS / 'train.py', 'configs/day_only_bdd.py', '--auto-scale-lr', *flags],
        [TOOLS / 'test.py', 'day_only_bdd', 'work_dirs/day_only_bdd-smoke/model.pth', *flags],
    ):
        done = subprocess.run([sys.executable, *command], cwd=tmp_path, capture_output=True, text=True, check=True)
        assert 'traffic light' in done.stdout
        assert 'Precision' in done.stderr
        assert 'Warning' not in done.stderr
    first, second = (path.read_text() for path in tmp_path.glob('work_dirs/*/metrics.json'))
    assert first == second


def test_json_output(scenes, burn_in, capsys):
    assert main(['score', str(scenes), str(burn_in / 'predictions/night.json'), '--domain', 'night', '--json']) == 0
    assert json.loads(capsys.readouterr().out) == json.loads((burn_in / 'metrics.json').read_text())['night']
    assert main(['inspect', str(scenes), '--json']) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report['format'], report['splits']['val']['timeofday']) == ('bdd100k', {'daytime': 5, 'night': 4})


def test_a_mistake_is_one_line_and_a_failing_status(tmp_path, capsys):
    (tmp_path / 'notes.txt').touch()
    assert main(['inspect', str(tmp_path)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(f'mmnight: error: {tmp_path}')
    assert '1 .txt' in line


def test_names_from_users_files_stay_text(tmp_path, capsys):
    frames = [{'name': 'a', 'labels': [{'category': '[/red]:car:', 'box2d': dict(x1=0, y1=0, x2=1, y2=1)}]}]
    assert main(['inspect', str(write_json(tmp_path / 'labels.json', frames))]) == 0
    assert '[/red]:car:' in capsys.readouterr().out


@pytest.mark.parametrize(
    ('text', 'value'),
    [
        ('1e-3', 0.001),
        ('false', False),
        ('None', None),
        ('(640,360)', (640, 360)),
        ('[car,traffic light]', ['car', 'traffic light']),
        ('my data/a,b', 'my data/a,b'),
    ],
)
def test_option_values(text, value):
    assert build_parser().parse_args(['train', 'x', '--cfg-options', f'key={text}']).cfg_options == [('key', value)]
