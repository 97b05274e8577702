"""Time each reader on 4,000 and 40,000 frames, beside globox and supervision if they are installed.

mmnight's time is its first reading: listing the folder, pairing labels with images, parsing, and writing its cache.
"""

import argparse
import gc
import importlib.util
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from timing import apart

from mmnight.cli.tables import print_table
from mmnight.datasets.readers import open_dataset

WIDTH, HEIGHT, BOXES = 320, 180, 8
CLASSES = ('person', 'rider', 'car', 'truck', 'bus')
Frames = dict[str, list[tuple[str, int, int, int, int]]]  # class, x1, y1, x2, y2, by the image's stem
Files = Iterator[tuple[str, Any]]  # text or JSON, by path


def bdd100k(frames: Frames) -> Files:
    def label(name: str, x1: int, y1: int, x2: int, y2: int) -> dict[str, Any]:
        return dict(category=name, box2d=dict(x1=x1, y1=y1, x2=x2, y2=y2))

    yield 'det_train.json', [dict(name=f'{stem}.jpg', labels=[label(*b) for b in frames[stem]]) for stem in frames]


def coco(frames: Frames) -> Files:
    images = [dict(id=n, file_name=f'{stem}.jpg', width=WIDTH, height=HEIGHT) for n, stem in enumerate(frames)]
    boxes = ((image, box) for image, boxes in enumerate(frames.values()) for box in boxes)
    annotations = [
        dict(id=n, image_id=image, category_id=CLASSES.index(c), bbox=[x1, y1, x2 - x1, y2 - y1], area=1, iscrowd=0)
        for n, (image, (c, x1, y1, x2, y2)) in enumerate(boxes)
    ]
    categories = [dict(id=n, name=name) for n, name in enumerate(CLASSES)]
    yield 'labels.json', dict(images=images, annotations=annotations, categories=categories)


def cvat(frames: Frames) -> Files:
    box = '<box label="{}" occluded="0" xtl="{}" ytl="{}" xbr="{}" ybr="{}"></box>\n'
    image = f'<image name="{{}}.jpg" width="{WIDTH}" height="{HEIGHT}">\n{{}}</image>\n'
    body = ''.join(image.format(stem, ''.join(box.format(*b) for b in boxes)) for stem, boxes in frames.items())
    yield 'annotations.xml', f'<annotations><version>1.1</version>{body}</annotations>'


def label_studio(frames: Frames) -> Files:
    def result(name: str, x1: int, y1: int, x2: int, y2: int) -> dict[str, Any]:
        x, y = 100 / WIDTH, 100 / HEIGHT
        value = dict(x=x1 * x, y=y1 * y, width=(x2 - x1) * x, height=(y2 - y1) * y, rectanglelabels=[name])
        return dict(original_width=WIDTH, original_height=HEIGHT, value=value)

    tasks = [
        dict(annotations=[dict(result=[result(*b) for b in boxes])], data=dict(image=f'/data/upload/1/{stem}.jpg'))
        for stem, boxes in frames.items()
    ]
    yield 'export.json', tasks


def labelme(frames: Frames) -> Files:
    for stem, boxes in frames.items():
        shapes = [dict(label=c, points=[[x1, y1], [x2, y2]], shape_type='rectangle') for c, x1, y1, x2, y2 in boxes]
        yield f'labels/{stem}.json', dict(shapes=shapes, imagePath=f'{stem}.jpg', imageWidth=WIDTH, imageHeight=HEIGHT)


def voc(frames: Frames) -> Files:
    corners = '<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>'
    item = f'<object><name>{{}}</name><bndbox>{corners}</bndbox></object>\n'
    size = f'<size><width>{WIDTH}</width><height>{HEIGHT}</height></size>'
    for stem, boxes in frames.items():
        objects = ''.join(item.format(*box) for box in boxes)
        yield f'labels/{stem}.xml', f'<annotation><filename>{stem}.jpg</filename>{size}{objects}</annotation>'


def yolo(frames: Frames) -> Files:
    def line(name: str, x1: int, y1: int, x2: int, y2: int) -> str:
        shares = (x1 + x2) / 2 / WIDTH, (y1 + y2) / 2 / HEIGHT, (x2 - x1) / WIDTH, (y2 - y1) / HEIGHT
        return '{} {:.6f} {:.6f} {:.6f} {:.6f}\n'.format(CLASSES.index(name), *shares)

    yield 'data.yaml', f'train: images\nnames: {list(CLASSES)}'
    yield from ((f'labels/{stem}.txt', ''.join(line(*box) for box in boxes)) for stem, boxes in frames.items())


WRITERS = (bdd100k, coco, cvat, label_studio, labelme, voc, yolo)
# Each peer's class, and for each format its method and that method's arguments, as paths in the data set.
PEERS = dict(
    globox=(
        'AnnotationSet',
        dict(
            coco=('from_coco', dict(file_path='labels.json')),
            cvat=('from_cvat', dict(file_path='annotations.xml')),
            labelme=('from_labelme', dict(folder='labels')),
            voc=('from_pascal_voc', dict(folder='labels')),
            yolo=('from_yolo_v5', dict(folder='labels', image_folder='images')),
        ),
    ),
    supervision=(
        'DetectionDataset',
        dict(
            coco=('from_coco', dict(images_directory_path='images', annotations_path='labels.json')),
            labelme=('from_labelme', dict(images_directory_path='images', annotations_directory_path='labels')),
            voc=('from_pascal_voc', dict(images_directory_path='images', annotations_directory_path='labels')),
            yolo=(
                'from_yolo',
                dict(images_directory_path='images', annotations_directory_path='labels', data_yaml_path='data.yaml'),
            ),
        ),
    ),
)


def draw(folder: Path, count: int) -> Frames:
    corners = np.random.default_rng(0).integers(0, 120, (count, BOXES, 2)).tolist()
    frames = {f'{n:06}': [(CLASSES[x % 5], x, y, x + 90, y + 50) for x, y in boxes] for n, boxes in enumerate(corners)}
    folder.mkdir(parents=True)
    Image.new('RGB', (WIDTH, HEIGHT)).save(sample := folder / '000000.jpg')
    content = sample.read_bytes()
    for stem in frames:
        (folder / f'{stem}.jpg').write_bytes(content)
    return frames


def write(root: Path, files: Files) -> None:
    (root / 'labels').mkdir(parents=True)
    (root / 'images').symlink_to(root.parent / 'images')
    for name, content in files:
        (root / name).write_text(content if isinstance(content, str) else json.dumps(content))


def timed(clock: Callable[[], float], work: Callable[[], object]) -> float:
    gc.collect()
    start = clock()
    work()
    return clock() - start


def time_ours(clock: Callable[[], float], root: Path, count: int) -> float:
    def read() -> None:
        records = open_dataset(root).splits['train']()
        assert len(records.boxes) == count * BOXES and records.paths.all()

    return timed(clock, read)


def time_peer(clock: Callable[[], float], root: Path, peer: str) -> float:
    owner, formats = PEERS[peer]
    method, paths = formats[root.name]
    read = getattr(getattr(importlib.import_module(peer), owner), method)
    as_given = str if peer == 'supervision' else Path
    return timed(clock, partial(read, **{name: as_given(root / path) for name, path in paths.items()}))


def row(
    clock: Callable[[], float], roots: Sequence[Path], counts: Sequence[int], peers: Sequence[str]
) -> list[str | None]:
    """Only the peer that is fastest on the small set reads the large one."""
    small, large = (apart(partial(time_ours, clock, root, count)) for root, count in zip(roots, counts, strict=True))
    ours = [roots[0].name, f'{small:.2f}', f'{large:.2f}', f'{large / small:.1f}x']
    if not peers:
        return [*ours, None, None, None]
    best = min(peers, key=lambda peer: apart(partial(time_peer, clock, roots[0], peer)))
    theirs = apart(partial(time_peer, clock, roots[1], best))
    return [*ours, best, f'{theirs:.2f}', f'{theirs / large:.1f}x']


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--frames', type=int, default=40_000)
    parser.add_argument('--only', nargs='+', choices=[writer.__name__ for writer in WRITERS], metavar='FORMAT')
    parser.add_argument('--cpu-time', action='store_true', help='for a busy machine')
    args = parser.parse_args()
    clock = time.process_time if args.cpu_time else time.perf_counter
    peers, counts, rows = list(filter(importlib.util.find_spec, PEERS)), (args.frames // 10, args.frames), []
    with tempfile.TemporaryDirectory() as folder:
        os.environ['MMNIGHT_CACHE'] = f'{folder}/cache'
        frames = {count: draw(Path(folder, str(count), 'images'), count) for count in counts}
        for writer in (writer for writer in WRITERS if writer.__name__ in (args.only or [writer.__name__])):
            roots = [Path(folder, str(count), writer.__name__) for count in counts]
            for root, count in zip(roots, counts, strict=True):
                write(root, writer(frames[count]))
            rows.append(row(clock, roots, counts, [peer for peer in peers if writer.__name__ in PEERS[peer][1]]))
            print(*filter(None, rows[-1]), file=sys.stderr)
        header = ['seconds', *(f'{count:,}' for count in counts), 'growth', 'best peer', 'its time', 'speed-up']
        print_table(header, rows)  # before the files are removed, which takes a while


if __name__ == '__main__':
    main()
