"""Writes scenes in each label format. A scene is (name, image, [(class, x1, y1, x2, y2), ...]), with width x2 - x1."""

import cv2
import numpy as np

from mmnight.datasets.scenes import draw_scene
from tests.support import write_json


def draw(count, seed, names=None, sizes=((256, 128), (128, 128))):
    """Scenes of mixed sizes. `names` renames classes, and drops those that it lacks."""
    scenes = []
    for number in range(count):
        image, boxes = draw_scene(np.random.default_rng([seed, number]), False, *sizes[number % len(sizes)])
        kept = [((names or {}).get(kind, kind), *box) for kind, box in boxes if names is None or kind in names]
        scenes.append((f'{seed:08x}-{number:08x}.jpg', image, kept))
    return scenes


def write_text(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def _write_images(folder, scenes):
    for name, image, _ in scenes:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(folder / name), image)


def write_bdd(root, splits, classes=None):
    for split, scenes in splits.items():
        _write_images(root / 'images/100k' / split, scenes)
        frames = [
            dict(
                name=name,
                labels=[
                    dict(category=c, box2d=dict(x1=x1, y1=y1, x2=x2 - 1, y2=y2 - 1)) for c, x1, y1, x2, y2 in boxes
                ],
            )
            for name, _, boxes in scenes
        ]
        write_json(root / f'labels/bdd100k_labels_images_{split}.json', frames)
    return root


def coco_document(scenes, classes):
    """Category ids run against the order of the names, with gaps."""
    ids = {name: 50 - 3 * place for place, name in enumerate(classes)}
    boxes = [(image, box) for image, (_, _, boxes) in enumerate(scenes, 10) for box in boxes]
    return dict(
        images=[
            dict(id=i, file_name=name, width=image.shape[1], height=image.shape[0])
            for i, (name, image, _) in enumerate(scenes, 10)
        ],
        categories=[dict(id=ids[name], name=name) for name in classes],
        annotations=[
            dict(
                id=n,
                image_id=image,
                category_id=ids[c],
                bbox=[x1, y1, x2 - x1, y2 - y1],
                area=(x2 - x1) * (y2 - y1),
                iscrowd=0,
            )
            for n, (image, (c, x1, y1, x2, y2)) in enumerate(boxes, 1)
        ],
    )


def write_coco(root, splits, classes, images='{}2017', labels='annotations/instances_{}2017.json'):
    for split, scenes in splits.items():
        _write_images(root / images.format(split), scenes)
        write_json(root / labels.format(split), coco_document(scenes, classes))
    return root


def write_yolo(root, splits, classes, images='images/{}'):
    for split, scenes in splits.items():
        _write_images(root / images.format(split), scenes)
        for name, image, boxes in scenes:
            height, width = image.shape[:2]
            lines = [
                f'{classes.index(c)} {(x1 + x2) / 2 / width} {(y1 + y2) / 2 / height} '
                f'{(x2 - x1) / width} {(y2 - y1) / height}\n'
                for c, x1, y1, x2, y2 in boxes
            ]
            write_text(root / images.format(split).replace('images', 'labels') / f'{name[:-4]}.txt', ''.join(lines))
    write_text(
        root / 'data.yaml', ''.join(f'{split}: {images.format(split)}\n' for split in splits) + f'names: {classes}\n'
    )
    return root


def voc_xml(width, height, boxes):
    """As IDD writes it: a wrong <filename>, no <difficult>, and corners in an odd order."""
    objects = ''.join(
        f'<object><name>{c}</name><bndbox><xmin>{x1}</xmin><ymax>{y2}</ymax><xmax>{x2}</xmax><ymin>{y1}</ymin>'
        '</bndbox></object>\n'
        for c, x1, y1, x2, y2 in boxes
    )
    size = f'<size><width>{width}</width><height>{height}</height><depth>3</depth></size>'
    return f'<annotation>\n<filename>wrong.jpg</filename><folder>wrong</folder>{size}\n{objects}</annotation>\n'


def write_voc(root, splits, classes=None, images='JPEGImages', labels='Annotations', lists='ImageSets/Main'):
    for split, scenes in splits.items():
        _write_images(root / images.format(split), scenes)
        for name, image, boxes in scenes:
            write_text(root / labels.format(split) / f'{name[:-4]}.xml', voc_xml(*image.shape[1::-1], boxes))
        if lists is not None:
            write_text(root / lists / f'{split}.txt', ''.join(f'{name[:-4]}\n' for name, _, _ in scenes))
    return root
