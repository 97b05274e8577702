"""What users stored with 0.5.0 still reports, tests, detects and resumes."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from mmnight import apis
from tests.support import changed, weights
from tests.teams import nights, write_video

# 0.5.0 runs on today's Python once it has that function.
_MAIN = """
import importlib.util, pkgutil, sys
pkgutil.find_loader = importlib.util.find_spec
from mmnight.cli.main import main
sys.exit(main(sys.argv[1:]))
"""
SMOKE = dict(preset='smoke', precision='fp32')


@pytest.fixture(scope='module')
def train_then(tmp_path_factory):
    source = tmp_path_factory.mktemp('release')
    archive = subprocess.run(['git', 'archive', 'b81ab31'], cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        pytest.skip("needs the project's git history")
    subprocess.run(['tar', '-x', '-C', source], input=archive.stdout, check=True)

    def train(config, work_dir, *flags):
        command = ['train', config, f'--work-dir={work_dir}', '--preset=smoke', '--precision=fp32', *flags]
        subprocess.run([sys.executable, '-c', _MAIN, *command], cwd=source, check=True, capture_output=True)
        assert 'mmnight_version' not in json.loads((work_dir / 'run.json').read_text())
        return work_dir

    return train


def interrupt(run):
    for name in ('model.pth', 'metrics.json', 'iter_4.pth'):
        (run / name).unlink()
    shutil.rmtree(run / 'predictions')


def test_a_chain_reports_tests_detects_and_resumes_to_the_same_weights(train_then, scenes, tmp_path, caplog):
    run = train_then('cl_ewc_2w_bdd', tmp_path / 'runs/run', f'--source={scenes}')
    released, scores = weights(run), json.loads((run / 'metrics.json').read_text())
    assert apis.report([run], out=tmp_path / 'report.html').findings.domains['night'].others
    assert apis.test(run / 'config.py', run / 'model.pth', work_dir=tmp_path / 'test').metrics == scores
    assert apis.detect(run / 'model.pth', scenes / 'images/100k/val', out=tmp_path / 'found').frames == 9
    assert apis.train('cl_ewc_2w_bdd', source=scenes, work_dir=run, resume=True, **SMOKE).metrics == scores

    interrupt(run)
    apis.train('cl_ewc_2w_bdd', source=scenes, work_dir=run, resume=True, **SMOKE)
    assert not changed(weights(run), released)
    assert 'other frames' not in caplog.text
    apis.train('day_longer_bdd', source=scenes, work_dir=tmp_path / 'runs/sibling', **SMOKE)
    assert len(list(tmp_path.glob('runs/*'))) == 3  # the two share the released parent


def test_a_run_on_videos_with_a_leak_goes_on_with_todays_frames_and_says_so(train_then, scenes, tmp_path, caplog):
    data, videos = shutil.copytree(scenes, tmp_path / 'data'), tmp_path / 'videos'
    min(data.glob('images/100k/train/*')).write_bytes(min(data.glob('images/100k/val/*')).read_bytes() + b' ')
    for number in range(20):
        write_video(videos / f'{number}.mp4', nights(3, number), fps=0.5)
    run = train_then(
        'night_bdd',
        tmp_path / 'runs/run',
        f'--source={data}',
        f'--target={videos}',
        '--cfg-options',
        'self_training.warmup=0',
    )
    held_out = json.loads((run / 'predictions/night.frames.json').read_text())

    interrupt(run)
    options = {'self_training.warmup': 0}  # so that the checkpoint holds pseudo-labels
    apis.train('night_bdd', source=data, targets=[videos], work_dir=run, resume=True, cfg_options=options, **SMOKE)
    assert "run was begun by mmnight 0.5.0, on other frames than today's rules give" in caplog.text
    assert len(list(tmp_path.glob('runs/*'))) == 2
    assert set() < json.loads((run / 'predictions/night.frames.json').read_text()).keys() <= held_out.keys()
    assert apis.report([run], out=tmp_path / 'report.html').findings.evidence
