"""Every file is used, or is counted under a reason."""

import json
import os
import random
import shutil

import pytest

from mmnight import apis
from mmnight.cli.inspection import print_inspection
from mmnight.datasets.files import OUTPUT_MARKER
from mmnight.datasets.readers import open_dataset
from mmnight.errors import UserError
from tests import formats
from tests.formats import LINE, WRITERS, coco, problems, write_files

KITTI = 'Car 0.00 0 -1.58 587.01 173.33 614.12 200.12 1.65 1.67 3.64 -0.65 1.71 46.70 -1.59'
UNREAD = {
    'label_2/a.txt': KITTI,
    'labels/a.txt': LINE,  # with no names of classes
    'a.txt': 'imagesource:GoogleEarth\ngsd:0.14\n100 100 300 100 300 140 100 140 car 0',
    'gt/gt.txt': '1,1,912,484,97,109,0,7,1',
    '_annotations.csv': 'filename,width,height,class,xmin,ymin,xmax,ymax\na.jpg,400,300,car,100,100,300,140',
    'boxes.csv': 'a.jpg,100,100,300,140,car',
    'via.json': {'a.jpg1': dict(filename='a.jpg', regions=[dict(shape_attributes=dict(name='rect'))])},
    'createml.json': [dict(image='a.jpg', annotations=[dict(label='car', coordinates=dict(x=1, y=1))])],
    'ann/a.jpg.json': dict(size={}, objects=[dict(classTitle='car')]),
    'metadata.jsonl': dict(file_name='a.jpg', objects=dict(bbox=[[1, 1, 9, 9]])),
    'cars.tfrecord': 'binary',
}
HARMLESS = {
    'README.txt': 'Filmed in 2024 on 3 nights, with 2 cameras and 1 car.',
    'classes.txt': 'car\n',
    'gps.csv': 'file,lat,lon,alt,speed\na.jpg,52.5,13.4,34.0,12.5',
    'a.txt': '52.5 13.4 34.0 12.5 0.3',
    'a.jpg.json': dict(title='a.jpg', geoData=dict(latitude=52.5)),
    'a.xml': '<NonRealTimeMeta><Duration value="100"/></NonRealTimeMeta>',
    'train_settings.json': dict(rate=0.1),
    'Thumbs.db': '\0',
    'empty.txt': '',
}


@pytest.mark.parametrize('file', UNREAD)
def test_labels_that_are_not_read_never_leave_their_images_unlabelled(tmp_path, file, capsys):
    write_files(tmp_path, {file: UNREAD[file]}, 'a.jpg')
    print_inspection(apis.inspect(tmp_path))
    assert file in capsys.readouterr().out
    assert problems(tmp_path) == dict(unread_label_file=1)
    with pytest.raises(UserError, match=f'not read: {file}.*images:'):
        open_dataset(tmp_path)
    assert open_dataset(f'images:{tmp_path}').unused == dict(other_labels=1)


def test_harmless_files_are_counted_as_unused(tmp_path):
    found = [dict(image_id=1, bbox=[1, 1, 9, 9], score=0.5)]
    ours = {f'out/{OUTPUT_MARKER}': '', 'drafts.json': coco(['a.jpg'])}
    write_files(tmp_path, HARMLESS | ours | {'.DS_Store': '', 'found.json': found}, 'a.jpg', 'out/a.jpg')
    assert open_dataset(tmp_path).splits['train']().names.tolist() == ['a.jpg']
    assert problems(tmp_path) == {}
    unused = dict(other_file=len(HARMLESS), hidden_file=1, mmnight_output=3, predictions=1)
    assert apis.inspect(tmp_path)['unused'] == open_dataset(tmp_path).unused == unused


def test_corrected_drafts_are_read_beside_the_drafts(tmp_path):
    write_files(tmp_path, {'drafts.json': coco(['a.jpg']), 'val.json': coco(['a.jpg'])}, 'images/a.jpg')
    assert list(open_dataset(tmp_path).splits) == ['val']
    assert problems(tmp_path, 'val') == {}


@pytest.mark.parametrize('other', ['images/b.json', 'labels/b.csv', 'labels/more/b.txt'])
def test_an_image_whose_labels_are_not_read_is_not_background(tmp_path, other):
    text = {'json': dict(shapes=[]), 'csv': 'car,1,1,9,9', 'txt': LINE}[other.rpartition('.')[2]]
    files = {'data.yaml': 'train: images\nnames: [car]', 'labels/a.txt': LINE, other: text}
    write_files(tmp_path, files, 'images/a.jpg', 'images/b.jpg', 'images/c.jpg')
    assert open_dataset(tmp_path).splits['train']().names.tolist() == ['a.jpg', 'c.jpg']
    kinds = ['unread_label_file', 'image_without_record', 'image_without_label_file', 'image_without_boxes']
    assert problems(tmp_path) == dict.fromkeys(kinds, 1)


@pytest.mark.parametrize('beside', [{}, {'train.json': coco(['a.jpg'])}])
@pytest.mark.parametrize(
    ('file', 'text'),
    [
        *(('val.json', json.dumps(coco(['b.jpg']))[:length]) for length in (0, 5, 74, 120, -1)),
        ('val.json', '{}'),
        ('annotations/instances_val.json', '\0' * 100),
        ('val/annotations.xml', '<?xml version="1.0"?>\n<annota'),
    ],
)
def test_a_label_file_that_is_cut_short_or_empty_is_an_error(tmp_path, beside, file, text):
    write_files(tmp_path, beside | {file: text}, 'train/a.jpg', 'val/b.jpg')
    with pytest.raises(UserError, match=f'{file} is (empty|not complete)'):
        apis.inspect(tmp_path)


def test_media_that_are_left_out_are_named(tmp_path, caplog):
    files = {'old/labels.json': coco(['a.jpg']), 'clip.mp4': '', 'phone.HEIC': '', 'camera.braw': ''}
    open_dataset(write_files(tmp_path, files, 'old/a.jpg'))
    assert all(text in caplog.text for text in ('clip.mp4', 'videos:', 'phone.HEIC', 'camera.braw'))
    assert problems(tmp_path) == dict(unused_video=1, unsupported_image=1, unsupported_video=1)


def test_a_stray_label_file_does_not_hide_videos(tmp_path):
    write_files(tmp_path, {'labels.json': coco(['a.jpg']), 'clip.mp4': ''})
    dataset = open_dataset(tmp_path)
    assert (dataset.format, dataset.problems) == ('videos', dict(unread_label_file=['labels.json']))


def test_a_folder_that_cannot_be_listed_is_named(tmp_path, monkeypatch):
    def scandir(path, real=os.scandir):
        if str(path).endswith('locked'):
            raise PermissionError(13, 'Permission denied', path)
        return real(path)

    write_files(tmp_path, {}, 'a.jpg', 'locked/b.jpg')
    monkeypatch.setattr(os, 'scandir', scandir)
    assert apis.inspect(tmp_path)['examples'] == dict(unreadable_folder=['locked/'])
    assert problems(tmp_path) == dict(unreadable_folder=1)


CLASSES = ['truck', 'car', 'traffic sign', 'person', 'traffic light']
SCENES = {'train': formats.draw(5, 1, sizes=[(128, 64)]), 'val': formats.draw(4, 2, sizes=[(128, 64)])}
ADDED = {'notes.md': 'text', '.hidden': '', 'clip.mp4': '', 'phone.heic': '', 'boxes.csv': UNREAD['boxes.csv']}
FILE_PROBLEMS = ('image_without_record', 'duplicate_image', 'unread_label_file', 'unused_video', 'unsupported_image')


def disturb(root, rng):
    """Drop, rename, copy and add a few files. Those that name classes or hold whole splits stay."""
    for step in range(rng.randint(1, 6)):
        path = rng.choice(sorted(path for path in root.rglob('*-0*.*')))
        match rng.choice(['drop', 'rename', 'copy', 'add']):
            case 'drop':
                path.unlink()
            case 'rename':
                path.rename(path.with_stem(f'renamed-0{step}'))
            case 'copy':
                shutil.copy(path, path.with_stem(f'copied-0{step}'))
            case 'add':
                name = rng.choice(sorted(ADDED))
                write_files(rng.choice([root, path.parent]), {name: ADDED[name]})


@pytest.mark.parametrize('layout', WRITERS)
def test_the_counts_add_up_however_files_are_dropped_renamed_and_added(tmp_path, layout):
    valid = WRITERS[layout](tmp_path / 'valid', SCENES, CLASSES)
    truth = {name: (split, len(boxes)) for split, scenes in SCENES.items() for name, _, boxes in scenes}
    for seed in range(8):
        disturb(root := shutil.copytree(valid, tmp_path / str(seed)), random.Random(f'{layout} {seed}'))
        report = apis.inspect(root)
        counted = report['label_files'] + sum(report['unused'].values())
        for split in report['splits'].values():
            counted += split['images'] - split['problems'].get('missing_image', 0)
            counted += sum(split['problems'].get(kind, 0) for kind in FILE_PROBLEMS)
        assert counted == sum(path.is_file() for path in root.rglob('*')), seed

        for split, read in open_dataset(root).splits.items():  # and no image got another's boxes
            records = read()
            for image, path in enumerate(records.paths.tolist()):
                count = len(records.boxes[records.rows(image)])
                assert not count or truth.get(path.rpartition('/')[2], (split, count)) == (split, count), seed
