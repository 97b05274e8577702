"""The first reading of 70,000 frames in BDD100K's 2018 layout, caching included, against `json.load` alone."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from timing import OURS, Bench

from mmnight.datasets.readers.scalabel import CLASSES

FRAMES, BOXES, LANES, DISTINCT = 70_000, 18, 9, 500
# In a bare interpreter, whose peak memory is the reader's own.
PROGRAM = """
import json, sys, time
from mmnight.datasets.readers import open_dataset
start = time.perf_counter()
{}
print(time.perf_counter() - start, open('/proc/self/status').read())
"""
READERS = {'json.load': 'json.load(open(sys.argv[1]))', OURS: "open_dataset(sys.argv[1]).splits['train']()"}


def row(bench: Bench) -> dict[str, float]:
    _write(path := bench.folder / 'bdd100k_labels_images_train.json')
    seconds = {}
    for name, reader in READERS.items():
        output = subprocess.check_output([sys.executable, '-c', PROGRAM.format(reader), path], text=True)
        seconds[name], (peak,) = float(output.split()[0]), re.findall(r'VmHWM:\s+(\d+)', output)
        print(f'labels: {name} read {path.stat().st_size / 1e9:.2f} GB in {int(peak) / 1e6:.2f} GB', file=sys.stderr)
    return seconds


def _write(path: Path) -> None:
    """Indented, with each box's attributes and with lanes, as the real file is."""
    rng = np.random.default_rng(0)
    frames = [json.dumps([_frame(rng)], indent=4)[2:-2] for _ in range(DISTINCT)]
    with path.open('w') as file:
        for number in range(FRAMES):
            name = f'{number:08x}-{rng.integers(2**32):08x}.jpg'
            file.write((',\n' if number else '[\n') + frames[number % DISTINCT].replace('NAME', name))
        file.write('\n]')


def _frame(rng: np.random.Generator) -> dict[str, object]:
    manual = dict(manualShape=True, manualAttributes=True)
    labels: list[dict[str, object]] = []
    for x, y, width, height in rng.uniform(5, 350, (BOXES, 4)).round(6).tolist():
        box = dict(x1=x, y1=y, x2=round(x + width, 6), y2=round(y + height, 6))
        attributes = dict(occluded=False, truncated=False, trafficLightColor='none')
        labels.append(dict(category=CLASSES[int(x) % 10], attributes=attributes, **manual, box2d=box, id=len(labels)))
    for vertices in rng.uniform(0, 720, (LANES, 3, 2)).round(6).tolist():
        attributes = dict(laneDirection='parallel', laneStyle='solid', laneType='road curb')
        line = dict(vertices=vertices, types='LLL', closed=False)
        labels.append(dict(category='lane', attributes=attributes, **manual, poly2d=[line], id=len(labels)))
    attributes = dict(weather='clear', scene='city street', timeofday='daytime')
    return dict(name='NAME', attributes=attributes, timestamp=10_000, labels=labels)
