"""Accuracy and speed of content fingerprints on real frames, against `imagehash.phash` where that is installed."""

import argparse
import io
import json
import os
import resource
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from PIL import Image
from timing import OURS

from mmnight.cli.tables import print_table
from mmnight.datasets.copies import find_copies
from mmnight.datasets.fingerprints import COLUMNS, Fingerprints, fingerprint, fingerprints_of, thumbnails
from mmnight.datasets.images import Pixels, read_image, resize
from mmnight.hardware import cores_per_rank

PEER = 'phash'
TRAINED, SCORED, TIMED = 300_000, 30_000, 3000
CORES = cores_per_rank(1)
Copier = Callable[[list[Pixels]], Iterable[bytes]]  # frames in, the files of their copies out


def _saved(change: Callable[[Pixels], Pixels], suffix: str = '.bmp', quality: int = 95) -> Copier:
    options = {'.jpg': [cv2.IMWRITE_JPEG_QUALITY, quality], '.webp': [cv2.IMWRITE_WEBP_QUALITY, quality]}
    return lambda frames: (cv2.imencode(suffix, change(f), options.get(suffix, []))[1].tobytes() for f in frames)


def _halved(frame: Pixels, interpolation: int = cv2.INTER_AREA) -> Pixels:
    return np.asarray(cv2.resize(frame, None, fx=0.5, fy=0.5, interpolation=interpolation))


def _squared(frame: Pixels) -> Pixels:
    return np.asarray(cv2.resize(frame, (416, 416)))


def _misread(tag: str, written: str, read: str) -> Copier:
    """Into YUV by one convention and back by another, as happens to a video whose tags are lost."""
    into: dict[str, Any] = {f'dst_{tag}': written}
    back: dict[str, Any] = {f'src_{tag}': read}

    def change(frame: Pixels) -> Pixels:
        yuv = av.VideoFrame.from_ndarray(frame, 'bgr24').reformat(format='yuv444p', **into)
        return np.asarray(yuv.to_ndarray(format='bgr24', **back))

    return _saved(change)


def _h264(frames: list[Pixels], size: tuple[int, int], options: dict[str, str]) -> list[Pixels]:
    """One clip at 30 frames a second. Every frame is a cut, which leaves each fewer bits than in a real clip."""
    with av.open(file := io.BytesIO(), 'w', 'mp4') as video:
        stream = video.add_stream('libx264', 30, options | {'preset': 'veryfast', 'threads': '1'})
        stream.cctx.width, stream.cctx.height = size
        for frame in frames:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(resize(frame, *size), 'bgr24')))
        video.mux(stream.encode())
    with av.open(io.BytesIO(file.getvalue()), 'r') as clip:
        return [np.asarray(frame.to_ndarray(format='bgr24')) for frame in clip.decode(video=0)]


def _dashcam(frames: list[Pixels]) -> list[Pixels]:
    """A quarter of a bit for each pixel, which is 15 Mbit/s at 1080p."""
    height, width = (side // 2 * 2 for side in frames[0].shape[:2])
    return _h264(frames, (width, height), {'b': str(width * height * 30 // 4)})


_AS_IS = _saved(lambda frame: frame)
COPIES: dict[str, Copier] = {
    'JPEG 90': _saved(lambda frame: frame, '.jpg', 90),
    'JPEG 50': _saved(lambda frame: frame, '.jpg', 50),
    'half size, area': _saved(_halved, '.jpg'),
    'half size, bilinear': _saved(lambda frame: _halved(frame, cv2.INTER_LINEAR), '.jpg'),
    'square': _saved(_squared, '.jpg'),
    'PNG': _saved(lambda frame: frame, '.png'),
    'WebP 75': _saved(lambda frame: frame, '.webp', 75),
    'H.264, dashcam': lambda frames: _AS_IS(_dashcam(frames)),
    'H.264, 320x180 CRF 30': lambda frames: _AS_IS(_h264(frames, (320, 180), {'crf': '30'})),
    'limited range read as full': _misread('color_range', 'MPEG', 'JPEG'),
    'full range read as limited': _misread('color_range', 'JPEG', 'MPEG'),
    'BT.709 read as BT.601': _misread('colorspace', 'ITU709', 'ITU601'),
    'mirrored': _saved(lambda frame: frame[:, ::-1], '.jpg'),
    'half size, JPEG 50': _saved(_halved, '.jpg', 50),
    'H.264, square, JPEG 50': lambda frames: _saved(_squared, '.jpg', 50)(_dashcam(frames)),
}


@dataclass(frozen=True)
class Contender:
    take: Callable[[Sequence[str]], np.ndarray]
    find: Callable[[np.ndarray, np.ndarray], np.ndarray]


def _phash(path: str) -> int:
    """Decoded in grey and at a reduced size, as ours are."""
    with Image.open(path) as image:
        image.draft('L', (160, 90))
        return int(np.packbits(import_module('imagehash').phash(image).hash).view(np.uint64)[0])


def _phashes(paths: Sequence[str], pool: Executor) -> np.ndarray:
    return np.fromiter(pool.map(_phash, paths, chunksize=32), np.uint64)


def _within_bits(queries: np.ndarray, among: np.ndarray, bits: int) -> np.ndarray:
    """imagehash has no search of its own, so this is every Hamming distance, in blocks that stay in the cache."""

    def search(block: np.ndarray) -> np.ndarray:
        distances = np.bitwise_count(block[:, None] ^ among)
        return np.where(distances.min(1) <= bits, distances.argmin(1), -1)

    with ThreadPoolExecutor(CORES) as pool:
        return np.concatenate(list(pool.map(search, np.array_split(queries, len(queries) // 8 + 1))))


def _pairs(contender: Contender, rows: np.ndarray) -> set[tuple[int, int]]:
    """Copies within one set. Any two places differ in some bit, so each bit in turn splits the set in two."""
    pairs = set()
    for bit in range((len(rows) - 1).bit_length()):
        left, right = (np.flatnonzero(np.arange(len(rows)) >> bit & 1 == side) for side in (0, 1))
        found = contender.find(rows[left], rows[right])
        pairs |= {(min(pair), max(pair)) for pair in zip(left[found >= 0], right[found[found >= 0]], strict=True)}
    return pairs


def _written(files: Iterable[bytes], folder: Path) -> list[str]:
    paths = []
    for number, content in enumerate(files):
        (path := folder / str(number)).write_bytes(content)
        paths.append(str(path))
    return paths


def _bdd(root: Path, split: str, night: bool) -> list[str]:
    frames = json.loads((root / f'labels/bdd100k_labels_images_{split}.json').read_bytes())
    names = [frame['name'] for frame in frames if (frame['attributes']['timeofday'] == 'night') == night]
    return [str(root / 'images/100k' / split / name) for name in names]


def _files(root: Path, pattern: str) -> list[str]:
    return sorted(map(str, root.glob(pattern)))


def _spread(paths: list[str], count: int) -> list[str]:
    return paths[:: -(-len(paths) // count)]


def _spliced(real: Fingerprints, count: int) -> Fingerprints:
    """As many fingerprints as a large data set has, each from upright strips of real frames of like brightness."""
    rng = np.random.default_rng(0)
    levels = thumbnails(real).round().astype(np.uint8)
    levels = levels[levels.mean((1, 2)).argsort()]
    donors = (rng.integers(len(real), size=(count, 1)) + rng.integers(-300, 300, (count, COLUMNS // 2))) % len(real)
    spliced = np.dstack([levels[donors[:, column // 2], :, column] for column in range(COLUMNS)])
    return np.array([fingerprint(cells[:, :, None].repeat(3, 2)) for cells in spliced])


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def time_taking(contenders: dict[str, Contender], frames: list[str], folder: Path) -> None:
    """Links under new names stand for new files."""
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for repeat in range(3):
        links = [str(folder / f'{repeat}-{number}.jpg') for number in range(TIMED)]
        for number, link in enumerate(links):
            Path(link).symlink_to(frames[number % len(frames)])
        for name, contender in contenders.items():
            seconds[name].append(_seconds(partial(contender.take, links)))
    seconds[f'{OURS}, second run'] = [_seconds(partial(fingerprints_of, links))]
    rows = [[name, f'{TIMED / statistics.median(repeats):,.0f}'] for name, repeats in seconds.items()]
    print_table([f'720p JPEG files, {CORES} cores', 'frames a second'], rows)


def time_comparing(contenders: dict[str, Contender], frames: list[str]) -> None:
    """A hundredth of the scored frames are copies. What hashes hold makes no difference to the time that they take."""
    inputs: dict[str, np.ndarray] = {
        OURS: _spliced(fingerprints_of(frames), TRAINED + SCORED),
        PEER: np.random.default_rng(0).integers(2**64, size=TRAINED + SCORED, dtype=np.uint64),
    }
    rows = []
    for name, contender in contenders.items():
        trained, scored = np.split(inputs[name], [TRAINED])
        scored[::100] = trained[: SCORED // 100]
        rows.append([name, f'{_seconds(partial(contender.find, trained, scored)):.1f}'])
    print_table([f'{TRAINED:,} frames against {SCORED:,}', 'seconds'], rows)
    print(f'Peak memory of this process: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB')


def count_found(contenders: dict[str, Contender], groups: dict[str, list[str]], folder: Path) -> None:
    """The share of each kind of copy that is found among its group's originals."""
    shares: dict[str, dict[str, list[str]]] = {name: {kind: [] for kind in COPIES} for name in contenders}
    for paths in groups.values():
        frames = [read_image(path) for path in paths]
        originals = {name: contender.take(paths) for name, contender in contenders.items()}
        for kind, copier in COPIES.items():
            copies = _written(copier(frames), folder)
            for name, contender in contenders.items():
                found = contender.find(contender.take(copies), originals[name])
                shares[name][kind].append(f'{100 * np.mean(found >= 0):.1f}')
    print('Frames:', ', '.join(f'{len(paths)} {name}' for name, paths in groups.items()))
    for name, rows in shares.items():
        print_table([f'% found by {name}', *groups], [[kind, *cells] for kind, cells in rows.items()])


def count_flagged(contenders: dict[str, Contender], groups: dict[str, list[str]]) -> None:
    """Pairs that are called copies within each group. Ours are named, to be looked at."""
    rows = []
    for group, paths in groups.items():
        pairs = {name: _pairs(contender, contender.take(paths)) for name, contender in contenders.items()}
        rows.append([f'{group} ({len(paths)})', *(str(len(found)) for found in pairs.values())])
        for pair in sorted(pairs[OURS])[:10]:
            print(f'{group}:', *(Path(paths[place]).name for place in pair))
    print_table(['pairs called copies', *contenders], rows)


def _from_one_dashcam(paths: list[str], dashboard: Pixels) -> Iterable[bytes]:
    """Every frame gets the same lowest quarter and the same burnt-in text."""
    for frame in map(read_image, paths):
        quarter = len(frame) // 4
        frame[-quarter:] = dashboard[-quarter:]
        cv2.putText(frame, '2027/01/05 21:14:07  48 km/h', (10, 28), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (255,) * 3, 2)
        yield cv2.imencode('.jpg', frame)[1].tobytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        '--source', type=Path, required=True, metavar='FOLDER', help='holds bdd100k-mini, bdd100k-720p and dhaka-mini'
    )
    parser.add_argument('--only', choices=['speed', 'accuracy'])
    parser.add_argument('--frames', type=int, default=150, metavar='N', help='the most to copy from each group')
    parser.add_argument('--bits', type=int, default=6, metavar='N', help='that the phashes of copies may differ in')
    args = parser.parse_args()

    mini, large, dhaka = (args.source.absolute() / name for name in ('bdd100k-mini', 'bdd100k-720p', 'dhaka-mini'))
    night, day = (_bdd(mini, 'train', dark) + _bdd(mini, 'val', dark) for dark in (True, False))
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(CORES) as pool:
        os.environ['MMNIGHT_CACHE'], folder = scratch, Path(scratch)
        contenders = {OURS: Contender(fingerprints_of, find_copies)}
        if find_spec('imagehash'):
            contenders[PEER] = Contender(partial(_phashes, pool=pool), partial(_within_bits, bits=args.bits))
        if args.only != 'accuracy':
            time_taking(contenders, _files(large, 'images/100k/*/*.jpg'), folder)
            time_comparing(contenders, night + day)
        if args.only != 'speed':
            scored = _bdd(mini, 'val', night=True)
            darkest = thumbnails(fingerprints_of(scored)).mean((1, 2)).argsort()[: args.frames]
            groups = {
                'darkest': [scored[place] for place in darkest],
                'night': scored,
                'day': _bdd(mini, 'val', night=False),
                '720p': _files(large, 'images/100k/val/*.jpg'),
                'Dhaka': _files(dhaka, 'valid/images/*'),
            }
            count_found(contenders, {name: _spread(paths, args.frames) for name, paths in groups.items()}, folder)
            dashcam = _written(_from_one_dashcam(night, read_image(day[0])), folder)
            whole = {'night': night, 'night, one dashcam': dashcam, 'day': day, 'Dhaka': _files(dhaka, '*/images/*')}
            count_flagged(contenders, whole)


if __name__ == '__main__':
    main()
