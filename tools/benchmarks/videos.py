"""Time `mmnight inspect` on a video, first and from the cache, and the usual ways to take a frame every two seconds."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from mmnight.datasets.video import Video


def timed(command: list[str], cache: str) -> str:
    start = time.perf_counter()
    process = subprocess.Popen(command, env=os.environ | dict(MMNIGHT_CACHE=cache), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f'{command[0]} failed')
    return f'{time.perf_counter() - start:.1f} s, peak {usage.ru_maxrss / 1000:.0f} MB'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('video', type=Path)
    parser.add_argument('--ffmpeg', action='store_true', help="also time FFmpeg's fps filter, whole and on keyframes")
    args = parser.parse_args()
    print(f'{Video.open(args.video).seconds:.0f} s of video')
    with tempfile.TemporaryDirectory() as folder:
        for name in ('first', 'again'):
            print(f'mmnight, {name}:', timed([sys.executable, '-m', 'mmnight', 'inspect', str(args.video)], folder))
        for skipping in ([], ['-skip_frame', 'nokey']) if args.ffmpeg else ():
            command = ['ffmpeg', '-v', 'error', *skipping, '-i', str(args.video)]
            print('ffmpeg', *skipping, timed([*command, '-vf', 'fps=0.5', '-q:v', '3', f'{folder}/%06d.jpg'], folder))


if __name__ == '__main__':
    main()
