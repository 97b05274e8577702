"""What holds for every format."""

import json
import shutil
from pathlib import PurePath

import numpy as np
import pytest
from PIL import Image

from mmnight import apis
from mmnight.datasets.readers import open_dataset
from mmnight.errors import UserError
from tests import formats
from tests.formats import WRITERS, content
from tests.support import SUMMARY, pycocotools_scores, write_json

CLASSES = ['truck', 'car', 'traffic sign', 'person', 'traffic light']
SPLITS = {'train': formats.draw(3, 1), 'val': [*formats.draw(5, 2), ('empty.jpg', np.zeros((16, 16, 3), np.uint8), [])]}


EXPECTED = [(name, boxes) for name, _, boxes in SPLITS['val']]


@pytest.fixture(scope='module')
def results():
    """Noisy detections, as plain COCO results, and what pycocotools makes of them."""
    rng, document = np.random.default_rng(0), formats.coco_document(SPLITS['val'], CLASSES)
    found = [
        dict(
            image_id=a['image_id'],
            category_id=a['category_id'],
            bbox=(a['bbox'] + rng.normal(0, 1.5, 4)).tolist(),
            score=rng.random(),
        )
        for a in document['annotations'][2:] * 2
    ]
    images, categories = ({item['id']: item for item in document[key]} for key in ('images', 'categories'))
    expected, _ = pycocotools_scores(images, categories, document['annotations'], [dict(result) for result in found])
    named = [
        dict(r, file_name=images[r['image_id']]['file_name'], category_name=categories[r['category_id']]['name'])
        for r in found
    ]
    return found, named, expected


@pytest.mark.parametrize('layout', WRITERS)
def test_one_scene_gives_the_same_records_and_the_same_ap_in_every_format(tmp_path, results, layout):
    root = WRITERS[layout](tmp_path / 'data', SPLITS, CLASSES)
    assert [(PurePath(name).name, boxes) for name, boxes in content(root)] == EXPECTED
    report = apis.inspect(root)
    assert (report['format'], report['splits']['train']['images']) == (layout.split()[0], 3)
    assert report['splits']['val']['problems'].keys() == {'image_without_boxes'}
    _, named, expected = results
    scores = apis.score(root, write_json(tmp_path / 'results.json', named))
    assert 20 < expected['AP'] < 90
    assert {key: scores[key] for key in SUMMARY} == pytest.approx(expected)


def test_plain_coco_results_match_coco_labels_by_id_whatever_the_order_of_categories(tmp_path, results):
    found, _, expected = results
    labels = write_json(tmp_path / 'labels.json', formats.coco_document(SPLITS['val'], CLASSES))
    assert apis.score(labels, write_json(tmp_path / 'results.json', found))['AP'] == pytest.approx(expected['AP'])
    for key in ('image_id', 'category_id'):
        with pytest.raises(UserError, match=f'{key} 999'):
            apis.score(labels, write_json(tmp_path / 'results.json', [found[0] | {key: 999}]))


def rewrite(root, pattern, edit, **saving):
    for path in root.rglob(pattern):
        path.write_text(edit(path.read_text()), **saving)


@pytest.mark.parametrize('layout', [name for name in WRITERS if name != 'bdd100k'])
def test_files_as_windows_and_macos_leave_them(tmp_path, layout):
    root = WRITERS[layout](tmp_path / 'my data', SPLITS, CLASSES)
    for pattern in ('*.txt', '*.xml', '*.json', '*.yaml', '*.names', '*.labels'):
        rewrite(root, pattern, lambda text: text.replace('\n', ' \n\n') + '\n', encoding='utf-8-sig', newline='\r\n')
    for path in [path for path in root.rglob('*') if path.is_file()]:
        for stray in (path.with_name(f'._{path.name}'), path.with_name(f'{path.name}~'), path.with_name('Thumbs.db')):
            stray.write_bytes(b'\x00\x05\x16\x07')
        if path.suffix in ('.jpg', '.xml', '.json') or path.parent.name == 'val':
            path.rename(path.with_suffix(path.suffix.upper()))
    shutil.copytree(root, root / '__MACOSX')
    assert [(PurePath(name.lower()).name, boxes) for name, boxes in content(root)] == EXPECTED


@pytest.mark.parametrize(('layout', 'pattern'), [('yolo', 'data.yaml'), ('voc', '*.txt')])
def test_an_export_that_left_its_index_empty_is_an_error(tmp_path, layout, pattern):
    rewrite(WRITERS[layout](tmp_path, SPLITS, CLASSES), pattern, lambda text: '')
    with pytest.raises(UserError, match=r'data\.yaml is not|lists no images'):
        open_dataset(tmp_path)


def test_a_folder_in_two_formats_says_so_and_a_prefix_chooses(tmp_path):
    formats.write_coco(formats.write_yolo(tmp_path, SPLITS, CLASSES), SPLITS, CLASSES, images='images/{}')
    with pytest.raises(UserError, match='several formats: coco and yolo'):
        open_dataset(tmp_path)
    assert content(f'coco:{tmp_path}') == content(f'yolo:{tmp_path}') == content(tmp_path / 'data.yaml') == EXPECTED


def test_coco_keeps_crowds_and_mask_areas_and_finds_windows_paths(tmp_path):
    root = formats.write_coco(tmp_path, SPLITS, CLASSES)
    labels = root / 'annotations/instances_val2017.json'
    document = json.loads(labels.read_text())
    document['annotations'][0].update(iscrowd=1.0, area=7)
    for image in document['images']:
        image['file_name'] = f'C:\\data\\val2017\\{image["file_name"]}'
    write_json(labels, document)
    write_json(root / 'annotations/person_keypoints_val2017.json', document)
    records = open_dataset(root).splits['val']()
    assert (records.ignored.nonzero()[0].tolist(), records.areas[0]) == ([0], 7)
    assert all(records.paths)


@pytest.mark.parametrize(
    'data_yaml',
    [
        'train: ../train/images\nval: ../val/images\ntest: ../test/images\nnames: {names}',
        'path: /content/elsewhere\ntrain: train/images\nvalid: val/images/\ntest:\nnames: {numbered}',
        'train: train/images\rval: val/images\rnames: {names}',
        'train: C:\\data\\train\\images\nval: [C:\\data\\val\\images]\nnames: {names}',
    ],
)
def test_yolo_paths_from_other_machines(tmp_path, data_yaml):
    root = formats.write_yolo(tmp_path, SPLITS, CLASSES, images='{}/images')
    (root / 'data.yaml').write_text(data_yaml.format(names=CLASSES, numbered=dict(enumerate(CLASSES))))
    assert list(open_dataset(root).splits) == ['train', 'val']
    assert content(root) == EXPECTED


def test_a_yolo_split_may_join_folders_of_the_same_name(tmp_path):
    root = formats.write_yolo(tmp_path / 'first', SPLITS, CLASSES)
    formats.write_yolo(tmp_path / 'second', {'val': SPLITS['train']}, CLASSES)
    rewrite(root, 'data.yaml', lambda text: text.replace('images/val', '[images/val, ../second/images/val]'))
    assert [boxes for _, boxes in content(root)] == [boxes for *_, boxes in SPLITS['val'] + SPLITS['train']]


def test_a_yolo_split_may_be_a_list_and_an_image_with_no_file_is_background(tmp_path):
    root = formats.write_yolo(tmp_path, SPLITS, CLASSES)
    (root / 'labels/val/empty.txt').unlink()
    (root / 'val.txt').write_text(''.join(f'./images/val/{name}\n' for name, _ in EXPECTED[1:]))
    rewrite(root, 'data.yaml', lambda text: text.replace('images/val', 'val.txt'))
    assert content(root) == [(f'images/val/{name}', boxes) for name, boxes in EXPECTED[1:]]


def one_yolo_line(root, line):
    formats.write_yolo(root, {'val': [('a.jpg', np.zeros((100, 200, 3), np.uint8), [])]}, ['no', '1'])
    (root / 'labels/val/a.txt').write_text(f'\n{line}')
    return content(root)[0][1]


@pytest.mark.parametrize(
    'line',
    [
        '1 .5 .5 .2 .4',
        '1.0\t0.5\t0.5\t2e-1\t0.4',
        '1,.5,.5,.2,.4',
        '1, .5, .5, .2, .4',
        '1;0,5;0,5;0,2;0,4',
        '1 .4 .3 .6 .3 .5 .7',
    ],
)
def test_yolo_lines_as_tools_write_them(tmp_path, line):
    assert one_yolo_line(tmp_path, f'0 0 0 0 0\n{line}') == [('1', 80, 30, 120, 70)]


@pytest.mark.parametrize(
    ('line', 'message'),
    [
        ('2 .5 .5 .2 .4', 'has class 2'),
        ('1 100 50 40 40', 'is in pixels'),
        ('1 .5 .5 .2 .4 .9', 'is neither'),
        ('car .5 .5 .2 .4', 'is not all numbers'),
    ],
)
def test_a_bad_yolo_line_is_named(tmp_path, line, message):
    with pytest.raises(UserError, match=rf'a\.txt, line 2: .* {message}'):
        one_yolo_line(tmp_path, line)


def turn(path):
    """Mark an image as needing a quarter turn, as a phone would."""
    with Image.open(path) as image:
        exif = image.getexif()
        exif[0x0112] = 6
        image.copy().save(path, exif=exif)


def test_yolo_boxes_follow_exif_rotation(tmp_path):
    one_yolo_line(tmp_path, '1 .5 .5 .2 .4')
    turn(tmp_path / 'images/val/a.jpg')
    assert content(tmp_path)[0][1] == [('1', 40, 60, 60, 140)]


@pytest.mark.parametrize('layout', ['coco', 'voc'])
def test_a_decoded_size_that_contradicts_the_labels_is_an_error(tmp_path, layout):
    root = WRITERS[layout](tmp_path / 'data', SPLITS, CLASSES)
    (path,) = root.rglob(SPLITS['train'][2][0])
    turn(path)
    assert apis.inspect(root)['splits']['train']['problems']['image_of_wrong_size'] == 1
    with pytest.raises(UserError, match=f'{path.name} decodes at 128x256, and its labels are for 256x128.*EXIF'):
        apis.train('day_only_bdd', source=root, preset='smoke', work_dir=tmp_path / 'run')


def test_the_real_dhaka_set(real_data):
    root = real_data / 'dhaka-mini'
    report = apis.inspect(root)['splits']
    assert (report['train']['images'], report['val']['images']) == (700, 300)
    lines = [line for path in root.glob('valid/labels/*.txt') for line in path.read_text().splitlines() if line.strip()]
    assert sum(report['val']['boxes'].values()) == sum(min(map(float, line.split()[3:])) > 0 for line in lines)
