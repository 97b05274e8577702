"""Time the sampling of 720p video, and the share of `detect`'s time that goes on reading and writing it.

It makes its own videos, by panning over the frames in `--source`, and a ResNet-50 detector with random weights.
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import av
import numpy as np
from stock import shared_start
from timing import Bench, apart

from mmnight import apis
from mmnight.datasets.files import is_image, walk
from mmnight.datasets.images import Pixels, read_image, resize
from mmnight.datasets.video import Video
from mmnight.deploy.job import Job
from mmnight.deploy.paths import Inputs
from mmnight.deploy.results import ResultsFile
from mmnight.visualization.files import video_file

WIDTH, HEIGHT, FPS = 1280, 720, 30
PIECE = 300  # frames that are encoded; a longer video repeats their packets
KEYFRAME_SECONDS = (1, 2, 10)
DRAWN_BOXES = 15


def panning(paths: Sequence[Path]) -> Iterator[Pixels]:
    for path in itertools.cycle(paths):
        image = resize(read_image(str(path)), WIDTH, HEIGHT)
        yield from (np.roll(image, 4 * step, axis=1) for step in range(FPS))


def write_video(path: Path, images: Iterator[Pixels], keyframe_gap: int, frames: int) -> Path:
    """H.264 at 8 Mbit/s and with no B-frames, as dashcams write."""
    with av.open(path, 'w') as container:
        options = {'preset': 'superfast', 'g': keyframe_gap, 'bf': 0, 'sc_threshold': 0, 'b': '8M'}
        stream = container.add_stream('libx264', FPS, {key: str(value) for key, value in options.items()})
        stream.cctx.width, stream.cctx.height = WIDTH, HEIGHT
        pictures = (
            av.VideoFrame.from_ndarray(image, 'bgr24') for image in itertools.islice(images, min(frames, PIECE))
        )
        piece = [packet for picture in itertools.chain(pictures, [None]) for packet in stream.encode(picture)]
        for number, packet in enumerate(itertools.islice(itertools.cycle(piece), frames)):
            copy = av.Packet(bytes(packet))
            copy.stream, copy.time_base, copy.is_keyframe = stream, packet.time_base, packet.is_keyframe
            copy.pts, copy.dts, copy.duration = number, number, 1
            container.mux(copy)
    return path


def run_command(command: Sequence[str | Path], cache: Path) -> tuple[float, float]:
    """Its seconds on the clock, and of CPU time."""
    start = time.perf_counter()
    environment = {
        key: value for key, value in os.environ.items() if key != 'PYTHONPATH' or command[0] == sys.executable
    }
    process = subprocess.Popen(
        command, env=environment | dict(MMNIGHT_CACHE=str(cache)), cwd=cache.parent, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f'{command[0]} failed')
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime


def time_sampling(frames: Sequence[Path], commands: dict[str, list[str]], seconds: int, folder: Path) -> None:
    print(f'mmnight inspect on {seconds} s of video, in seconds. The second run finds the frames in the cache.')
    for gap in KEYFRAME_SECONDS:
        video = write_video(folder / f'{gap}.mp4', panning(frames), gap * FPS, seconds * FPS)
        for name, command in commands.items():
            first, again = (run_command([*command, 'inspect', video], folder / f'{name}-{gap}') for _ in range(2))
            clock, cpu = np.subtract(first, again)
            print(f'  keyframes every {gap:2} s, {name}: {first[0]:5.1f}, again {again[0]:4.1f};', end=' ')
            print(f'sampling alone {clock:5.1f} ({cpu:.1f} of CPU)')


def clocks(work: Callable[[], object]) -> np.ndarray:
    """Its seconds on the clock, and of CPU time."""
    start = np.array([time.perf_counter(), time.process_time()])
    work()
    return np.array([time.perf_counter(), time.process_time()]) - start


def time_detect(checkpoint: Path, path: Path, folder: Path) -> None:
    """Each part alone, and then all three overlapped, as `detect` runs them. Loading the model is not timed."""
    detector, frames = apis.Detector(checkpoint, min_score=0), list(Video.open(path).frames())
    found = list(detector.stream(frame.image for frame in frames[: detector.batch_size]))[-1]
    drawn_from = float(found.scores[:DRAWN_BOXES].min(initial=1))

    def write() -> None:
        results = ResultsFile(folder / 'alone.json')
        with video_file(folder / 'alone.mp4', FPS) as add_frame:
            for frame in frames:
                results.add(frame.number, path.name, found, frame.time)
                add_frame(found.draw(frame.image, drawn_from))

    found.draw(frames[0].image, drawn_from)  # loads the font
    parts = {
        'reading': clocks(lambda: sum(1 for _ in Video.open(path).frames())),
        'drawing and writing': clocks(write),
        'the model': clocks(lambda: list(detector.stream(frame.image for frame in frames))),
        'detect': clocks(Job(detector, Inputs([path]), folder / 'detected', 1, drawn_from).run),
    }
    print(f'detect in {detector.precision}, in ms a frame, over {len(frames)} frames:')
    for name, (clock, cpu) in parts.items():
        print(f'  {name}: {1000 * clock / len(frames):.1f} ({1000 * cpu / len(frames):.1f} of CPU)')
    share = (parts['reading'] + parts['drawing and writing']) / parts['detect']
    print(f'  reading and writing, if not overlapped: {share[0]:.1%} of detect ({share[1]:.1%} of its CPU time)')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add('--source', type=Path, required=True, help="720p frames with labels, in BDD100K's layout")
    add('--compare', metavar='MMNIGHT', help="another release's mmnight program, whose sampling is timed too")
    add('--checkpoint', type=Path, help="a run's model.pth (default: a YOLOF with a ResNet-50, and random weights)")
    add('--seconds', type=int, default=90, help='of each video that is sampled; 0 for none')
    add('--frames', type=int, default=24, help='of the video that is detected in; 0 for none')
    args = parser.parse_args()
    frames = [args.source / name for name in walk(args.source) if is_image(name)]
    commands = {'ours': [sys.executable, '-m', 'mmnight']} | ({'other': [args.compare]} if args.compare else {})
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if args.seconds:
            time_sampling(frames, commands, args.seconds, folder)
        if args.frames:
            video = write_video(folder / 'detect.mp4', panning(frames), FPS, args.frames)
            random_weights = partial(shared_start, Bench(str(args.source), folder), 'day_only_bdd', {})
            time_detect(args.checkpoint or apart(random_weights)[1], video, folder)


if __name__ == '__main__':
    main()
