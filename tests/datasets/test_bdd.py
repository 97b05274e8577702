import json

import pytest

from mmnight import apis
from mmnight.datasets.domains import BddFilter, Domain
from mmnight.datasets.readers import open_dataset, scalabel
from mmnight.errors import UserError
from tests.support import write_image, write_json

NAMES = ['0000000a-00000001', '0000000b-00000002', '0000000c-00000003']
TIMES = ['daytime', 'night', 'dawn/dusk']
RENAMED = {'person': 'pedestrian', 'bike': 'bicycle', 'motor': 'motorcycle'}
LIST_2018 = 'labels/bdd100k_labels_images_train.json'


def label(category, x1=2, y1=3, x2=11, y2=7, **attributes):
    return {'category': category, 'attributes': attributes, 'box2d': dict(x1=x1, y1=y1, x2=x2, y2=y2)}


def frames(rename=None):
    labels = [
        [label('person'), label('bike', x2=20.5), {'category': 'lane', 'poly2d': []}],
        [label('motor'), label('other vehicle'), label('car', crowd=True), label('trailer'), label('other person')],
        [label('train')],
    ]
    for item in (item for frame in labels for item in frame):
        item['category'] = (rename or {}).get(item['category'], item['category'])
    return [
        {'name': f'{name}.jpg', 'attributes': {'timeofday': time}, 'labels': items}
        for name, time, items in zip(NAMES, TIMES, labels, strict=True)
    ]


def write_tree(root, labels=LIST_2018, images='images/100k/train', content=None):
    for name in NAMES:
        write_image(root / images / f'{name}.jpg')
    if labels.endswith('.json'):
        write_json(root / labels, content or frames(RENAMED if 'det_' in labels else None))
    else:
        for frame in frames():
            document = {
                'name': frame['name'][:-4],
                'attributes': frame['attributes'],
                'frames': [{'objects': frame['labels']}],
            }
            write_json(root / labels / f'{document["name"]}.json', document)
    return root


def read(root, **options):
    return open_dataset(root, **options).splits['train']()


@pytest.mark.parametrize(
    ('labels', 'images'),
    [
        (LIST_2018, 'images/100k/train'),
        (f'bdd100k_labels_release/bdd100k/{LIST_2018}', 'bdd100k/bdd100k/images/100k/train/trainA'),
        ('labels/det_20/det_train.json', 'images/100k/train'),
        ('labels/detection20/det_v2_train_release.json', 'Images/100k/Train'),
        ('labels/100k/train', 'images/100k/train'),
        ('100k/train', '100k/train'),
        ('bdd100k_labels_images_train.json', 'frames'),
    ],
)
def test_every_layout_gives_the_same_labels(tmp_path, labels, images):
    records = read(write_tree(tmp_path, labels, images))
    assert records.paths.tolist() == [f'{tmp_path}/{images}/{name}.jpg' for name in NAMES]
    assert records.names.tolist() == [f'{name}.jpg' for name in NAMES]
    assert records.timeofday.tolist() == TIMES
    assert records.boxes[:2].tolist() == [[2, 3, 12, 8], [2, 3, 21.5, 8]]  # width = x2 - x1 + 1
    assert records.owners.tolist() == [0, 0, 1, 1, 1, 1, 1, 2]
    named = [
        records.classes[label] + '?' * ignored
        for label, ignored in zip(records.labels, records.ignored.tolist(), strict=True)
    ]
    assert named == ['person', 'bike', 'motor', 'car?', 'car?', 'truck?', 'person?', 'train']
    assert not records.problems


@pytest.mark.parametrize(('name', 'images'), [('day', 1), ('night', 1), ('night_dusk', 2), (None, 3)])
def test_named_splits(tmp_path, name, images):
    assert len(Domain(str(write_tree(tmp_path)), bdd=BddFilter(timeofday=name)).frames()) == images


def test_a_file_saved_another_way_reads_like_the_clean_one(tmp_path):
    clean = read(write_tree(tmp_path / 'clean'))
    odd = frames({'person': ' Pedestrian', 'other vehicle': 'Other_Vehicle'})[::-1]
    odd[0]['attributes']['timeofday'] = 'Dawn/Dusk '
    odd[0]['labels'][0]['box2d']['x1'] = '2'
    root = write_tree(tmp_path / 'odd')
    (root / LIST_2018).write_text(json.dumps(odd, indent=2), encoding='utf-8-sig', newline='\r\n')
    (root / f'images/100k/train/{NAMES[0]}.jpg').rename(root / f'images/100k/train/{NAMES[0].upper()}.JPG')
    for stray in (f'__MACOSX/{LIST_2018}', 'images/100k/train/._x.jpg', 'images/10k/train/other.jpg'):
        write_json(root / stray, None)
    (root / 'images/loop').symlink_to(root)
    records = read(root)
    assert (records.label_hash(), records.timeofday.tolist()) == (clean.label_hash(), TIMES)
    assert all(records.paths) and not records.problems


def test_all_that_is_wrong_is_counted_and_an_image_with_no_record_is_not_background(tmp_path):
    content = [
        {'name': f'{NAMES[0]}.jpg', 'labels': [label('car', x2=0), label('car', x1=40, x2=50), {'category': 'bus'}]},
        {'name': f'{NAMES[1]}.jpg', 'labels': None},
        {'name': f'{NAMES[1]}.jpg'},
        {'name': 'absent.jpg', 'labels': []},
    ]
    root = write_tree(tmp_path, content=content)
    (root / f'images/100k/train/{NAMES[1]}.jpg').write_text('not a picture')
    summary = apis.inspect(root)['splits']['train']
    assert (summary['images'], summary['boxes']) == (3, {'car': 1})
    kinds = ['box_without_area', 'label_without_box', 'duplicate_record', 'image_without_record']
    kinds += ['missing_image', 'unreadable_image', 'box_leaving_image']
    assert summary['problems'] == dict.fromkeys(kinds, 1) | {'image_without_boxes': 2}
    assert Domain(str(root)).frames().names.tolist() == [f'{name}.jpg' for name in NAMES[:2]]


def test_of_two_releases_one_is_read_whole(tmp_path):
    write_tree(write_tree(tmp_path), 'labels/det_20/det_train.json', content=frames()[:1])
    assert (read(tmp_path).release, len(read(tmp_path))) == ('2018', 3)
    assert len(read(tmp_path, release='det_20')) == 1


def test_labels_are_parsed_once_and_again_when_they_change(tmp_path, monkeypatch):
    root, parse, calls = write_tree(tmp_path), scalabel.parse, []
    monkeypatch.setattr(scalabel, 'parse', lambda *args: calls.append(args) or parse(*args))
    files = set(root.rglob('*'))
    assert read(root).label_hash() == read(root).label_hash()
    assert len(calls) == 1
    (root / LIST_2018).write_text((root / LIST_2018).read_text().replace('"train"', '"truck"'))
    assert 'truck' in read(root).box_counts()
    assert set(root.rglob('*')) == files


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        (json.dumps(frames())[:-30], 'not complete JSON'),
        (json.dumps([{'name': 'a.jpg', 'labels': [label('car', x1='left')]}]), r'labels\[0\].box2d.x1'),
        (json.dumps([*frames(), {'name': NAMES[0]}]), 'a second time'),
    ],
)
def test_bad_labels_get_a_message_that_names_the_file_and_the_cause(tmp_path, text, message):
    (write_tree(tmp_path) / LIST_2018).write_text(text)
    with pytest.raises(UserError, match=f'images_train.json.*{message}'):
        read(tmp_path)


def test_two_copies_of_the_labels_are_ambiguous(tmp_path):
    write_tree(write_tree(tmp_path), f'backup/{LIST_2018}')
    with pytest.raises(UserError, match='two sets of train labels'):
        read(tmp_path)


def test_an_empty_domain_names_the_path_the_filter_and_what_was_found(tmp_path):
    root = write_tree(tmp_path, content=frames()[:1])
    with pytest.raises(UserError, match=rf"{root}.*'night'.*daytime \(1\)"):
        Domain(str(root), bdd=BddFilter(timeofday='night')).require_frames(labelled=True)


@pytest.mark.parametrize('folder', ['bdd_2018', 'bdd_2018_per_image', 'bdd_det_20', 'bdd_toolkit', 'bdd100k-mini'])
def test_real_label_files_hold_as_many_boxes_as_a_text_search_finds(real_data, folder):
    files = [*real_data.glob(f'formats/{folder}/*.json'), *real_data.glob(f'{folder}/labels/*.json')]
    assert files
    for file in files:
        (summary,) = apis.inspect(file)['splits'].values()
        text = file.read_text().replace(' ', '')
        assert sum(summary['boxes'].values()) + summary['ignored'] == text.count('"box2d":{')
