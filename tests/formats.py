"""Writes scenes in each label format. A scene is (name, image, [(class, x1, y1, x2, y2), ...]), with width x2 - x1."""

from collections import defaultdict
from functools import partial

import cv2
import numpy as np

from mmnight import apis
from mmnight.datasets.readers import open_dataset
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


def _write_yolo_texts(root, splits, classes, images):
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


def write_yolo(root, splits, classes, images='images/{}'):
    _write_yolo_texts(root, splits, classes, images)
    write_text(
        root / 'data.yaml', ''.join(f'{split}: {images.format(split)}\n' for split in splits) + f'names: {classes}\n'
    )
    return root


def write_darknet(root, splits, classes, images='images/{}', names='classes.txt', lists=False):
    """With `lists`, as CVAT exports it: their paths start from a folder that is not there."""
    _write_yolo_texts(root, splits, classes, images)
    for split, scenes in splits.items():
        write_text(root / names.format(split), ''.join(f'{name}\n' for name in classes))
        if lists:
            write_text(root / f'{split}.txt', ''.join(f'data/{images.format(split)}/{name}\n' for name, *_ in scenes))
    return root


def labelme_document(name, width, height, shapes):
    return dict(
        version='5.4.1', flags={}, shapes=shapes, imagePath=name, imageData=None, imageHeight=height, imageWidth=width
    )


def write_labelme(root, splits, classes=None, images='{}', labels='{}'):
    """Rectangles are dragged from their top right corners."""
    for split, scenes in splits.items():
        _write_images(root / images.format(split), scenes)
        for name, image, boxes in scenes:
            shapes = [
                dict(label=c, points=[[x2, y1], [x1, y2]], group_id=None, shape_type='rectangle')
                for c, x1, y1, x2, y2 in boxes
            ]
            document = labelme_document(name, *image.shape[1::-1], shapes)
            write_json(root / labels.format(split) / f'{name[:-4]}.json', document)
    return root


def cvat_xml(body, classes, meta=''):
    labels = ''.join(f'<label><name>{name}</name><type>any</type></label>' for name in classes)
    return (
        '<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n<version>1.1</version>\n'
        f'<meta><task>{meta}<labels>{labels}</labels></task></meta>\n{body}</annotations>\n'
    )


def write_cvat(root, splits, classes, images='images/{}', labels='annotations.xml'):
    """By default as a project is exported: one file, whose images have subsets."""
    bodies = defaultdict(str)
    for split, scenes in splits.items():
        _write_images(root / images.format(split), scenes)
        subset = '' if '{}' in labels else f' subset="{split}"'
        for number, (name, image, boxes) in enumerate(scenes):
            shapes = ''.join(
                f'<box label="{c}" occluded="0" xtl="{x1}" ytl="{y1}" xbr="{x2}" ybr="{y2}" z_order="0"></box>\n'
                for c, x1, y1, x2, y2 in boxes
            )
            size = f'width="{image.shape[1]}" height="{image.shape[0]}"'
            bodies[labels.format(split)] += f'<image id="{number}" name="{name}"{subset} {size}>\n{shapes}</image>\n'
    for file, body in bodies.items():
        write_text(root / file, cvat_xml(body, classes))
    return root


def label_studio_task(url, width, height, values):
    results = [dict(type='labels', original_width=width, original_height=height, value=value) for value in values]
    return dict(annotations=[dict(completed_by=1, result=results, was_cancelled=False)], data=dict(image=url))


def write_label_studio(root, splits, classes=None):
    for split, scenes in splits.items():
        _write_images(root / split, scenes)
        tasks = []
        for name, image, boxes in scenes:
            height, width = image.shape[:2]
            x, y = 100 / width, 100 / height
            values = [
                dict(x=x1 * x, y=y1 * y, width=(x2 - x1) * x, height=(y2 - y1) * y, rotation=0, rectanglelabels=[c])
                for c, x1, y1, x2, y2 in boxes
            ]
            tasks.append(label_studio_task(name, width, height, values))
        write_json(root / f'{split}.json', tasks)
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


# Each is named for its format first.
WRITERS = {
    'bdd100k': write_bdd,
    'coco': write_coco,
    'coco from roboflow': partial(write_coco, images='{}', labels='{}/_annotations.coco.json'),
    'coco in one folder': partial(write_coco, images='pictures', labels='{}.json'),
    'voc': write_voc,
    'voc from roboflow': partial(write_voc, images='{}', labels='{}', lists=None),
    'yolo': write_yolo,
    'yolo from roboflow': partial(write_yolo, images='{}/images'),
    'yolo beside its images': partial(write_yolo, images='{}'),
    'yolo with classes.txt': write_darknet,
    'yolo from cvat': partial(write_darknet, images='obj_{}_data', names='obj.names', lists=True),
    'yolo for darknet, from roboflow': partial(write_darknet, images='{}', names='{}/_darknet.labels'),
    'labelme': write_labelme,
    'labelme apart from its images': partial(write_labelme, images='{}/img', labels='{}/ann'),
    'cvat': write_cvat,
    'cvat with a task for each split': partial(write_cvat, images='{}/images', labels='{}/annotations.xml'),
    'label-studio': write_label_studio,
}


def content(root, split='val'):
    records = open_dataset(root).splits[split]()
    assert all(records.paths)
    return [
        (
            name,
            [
                (records.classes[c], *box)
                for c, box in zip(records.labels[rows], records.boxes[rows].round(6).tolist(), strict=True)
            ],
        )
        for image, name in enumerate(records.names.tolist())
        for rows in [records.rows(image)]
    ]


def problems(root, split='train'):
    return apis.inspect(root)['splits'][split]['problems']


LINE = f'0 0.5 0.4 0.5 {40 / 300}'  # the box of `coco`, for YOLO
_BLANK = cv2.imencode('.png', np.zeros((300, 400), np.uint8))[1].tobytes()


def coco(names, **fields):
    """A document with one car on each image."""
    return dict(
        images=[dict(id=n, file_name=name, width=400, height=300) for n, name in enumerate(names)],
        annotations=[dict(image_id=n, category_id=1, bbox=[100, 100, 200, 40]) | fields for n in range(len(names))],
        categories=[dict(id=1, name='car')],
    )


def write_files(root, files, *images):
    """Text or JSON by path, and blank 400x300 images."""
    for name, text in files.items():
        (write_text if isinstance(text, str) else write_json)(root / name, text)
    for name in images:
        write_text(root / name, '').write_bytes(_BLANK)
    return root
