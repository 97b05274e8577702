"""Time reading a generated tree of IDD's size and layout: 42,000 XML files of 12 objects each."""

import os
import tempfile
import time
from pathlib import Path

import numpy as np

from mmnight.datasets.readers import open_dataset
from mmnight.datasets.readers.voc import IDD_CLASSES
from mmnight.datasets.rides import IDD_CAMERAS

FILES, OBJECTS, FRAMES_PER_RIDE = {'train': 32_000, 'val': 10_000}, 12, 100
OBJECT = """
  <object>
    <name>{}</name>
    <bndbox>
      <xmin>{}</xmin>
      <ymax>{}</ymax>
      <xmax>{}</xmax>
      <ymin>{}</ymin>
    </bndbox>
  </object>"""


def write_tree(root: Path) -> None:
    rng = np.random.default_rng(0)
    for split, count in FILES.items():
        rides = [frame // FRAMES_PER_RIDE for frame in range(count)]
        frames = [f'{IDD_CAMERAS[ride % 6]}/{split}_{ride}/{n % FRAMES_PER_RIDE:07}' for n, ride in enumerate(rides)]
        (root / f'{split}.txt').write_text('\n'.join(frames))
        for frame in frames:
            boxes = rng.integers(0, 900, (OBJECTS, 2)).tolist()
            objects = ''.join(OBJECT.format(IDD_CLASSES[x % 15], x, y + 60, x + 90, y) for x, y in boxes)
            xml = f'<annotation><size><width>1920</width><height>1080</height></size>{objects}</annotation>'
            for path, text in ((root / f'Annotations/{frame}.xml', xml), (root / f'JPEGImages/{frame}.jpg', '')):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text)


def main() -> None:
    with tempfile.TemporaryDirectory() as data, tempfile.TemporaryDirectory() as cache:
        os.environ['MMNIGHT_CACHE'] = cache
        write_tree(Path(data))
        for name in ('first read', 'from the cache'):
            start = time.perf_counter()
            boxes = sum(len(read().boxes) for read in open_dataset(data).splits.values())
            print(f'{name}: {boxes:,} boxes in {time.perf_counter() - start:.1f} s')


if __name__ == '__main__':
    main()
