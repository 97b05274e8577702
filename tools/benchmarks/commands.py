"""Time each command from the shell, start-up included, on drawn scenes and on ten times as many.

The detector is the smoke preset's, so that the time around the model shows.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from mmnight.cli.tables import print_table
from mmnight.datasets.synthetic import write_scenes

FRAMES = (400, 4000)  # half for training and half to score; half by day and half by night
DATA = '--source scenes --preset smoke'
COMMANDS = {
    '--help': '--help',
    'configs': 'configs',
    'inspect': 'inspect scenes',
    'train --dry-run': f'train day_longer_bdd {DATA} --dry-run',
    'train': f'train day_longer_bdd {DATA} --work-dir run --cfg-options train_cfg.max_iters={{iterations}} '
    'default_hooks.checkpoint.interval=500',
    'test': f'test day_longer_bdd run/model.pth {DATA}',
    'score': 'score scenes run/predictions/night.json --domain night',
    'report': 'report run',
    'preview': f'preview cl_ewc_2w_bdd {DATA}',
    'detect': 'detect run/model.pth scenes/images/100k/val',
    'export': 'export run/model.pth --out model.onnx',
}


def seconds(frames: int) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        write_scenes(Path(folder, 'scenes'), dict.fromkeys(('train', 'val'), (frames // 4, frames // 4)))
        environment, times = os.environ | dict(MMNIGHT_CACHE=f'{folder}/cache'), []
        for command in COMMANDS.values():
            arguments, start = command.format(iterations=frames // 4).split(), time.perf_counter()
            program = [sys.executable, '-m', 'mmnight', *arguments]
            subprocess.run(program, cwd=folder, env=environment, capture_output=True, check=True)
            times.append(time.perf_counter() - start)
        return times


if __name__ == '__main__':
    print_table(['seconds', *(f'{n} frames' for n in FRAMES)], list(zip(COMMANDS, *map(seconds, FRAMES), strict=True)))
