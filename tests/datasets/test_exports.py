"""What labelling tools write. Every image is 400x300, and unless a test says otherwise it shows one CAR."""

import json
import unicodedata

import pytest

from mmnight import apis
from mmnight.datasets.readers import open_dataset
from mmnight.errors import UserError
from tests import formats
from tests.formats import LINE, coco, problems, write_files

CAR, TURNED = ('car', 100, 100, 300, 140), ('car', 180, 20, 220, 220)
YAML = 'train: images\nnames: [car]\n'
BNDBOX = '<bndbox><xmin>100</xmin><ymin>100</ymin><xmax>300</xmax><ymax>140</ymax></bndbox>'
CVAT_BOX = 'label="car" xtl="100" ytl="100" xbr="300" ybr="140"'
MASK = dict(counts=[0, 120_000], size=[300, 400])


def voc(shape=BNDBOX):
    return {'a.xml': f'<annotation><filename>a.jpg</filename><object><name>car</name>{shape}</object></annotation>'}


def cvat(shape):
    return {'annotations.xml': formats.cvat_xml(f'<image name="a.jpg" width="400" height="300">{shape}</image>', [])}


def labelme(*shapes):
    return {'a.json': formats.labelme_document('a.jpg', 400, 300, [dict(label='car') | shape for shape in shapes])}


def studio(**value):
    return {'export.json': [formats.label_studio_task('/data/upload/4/0a1b2c3d-a.jpg', 400, 300, [value])]}


def yolo(line, settings=''):
    return {'a.txt': line, 'data.yaml': f'train: .\nnames: [car]\n{settings}'}


def boxes(root, split='train'):
    return [box for _, found in formats.content(root, split) for box in found]


@pytest.mark.parametrize(
    ('files', 'expected'),
    [
        ({'labels.json': coco(['a.jpg'], attributes=dict(occluded=False, rotation=90.0))}, TURNED),
        ({'labels.json': coco(['a.jpg'], bbox=[300, 140, -200, -40], attributes=[])}, CAR),
        ({'labels.json': coco(['a.jpg'], score=1)}, CAR),
        (voc('<bndbox><xmin>300</xmin><ymin>100</ymin><xmax>100</xmax><ymax>140</ymax></bndbox>'), CAR),
        (
            voc(f'{BNDBOX}<attributes><attribute><name>rotation</name><value>270</value></attribute></attributes>'),
            TURNED,
        ),
        (voc('<robndbox><cx>200</cx><cy>120</cy><w>200</w><h>40</h><angle>1.5707963268</angle></robndbox>'), TURNED),
        (voc('<polygon><pt><x>100</x><y>140</y></pt><pt><x>300</x><y>100</y></pt></polygon>'), CAR),
        (cvat(f'<box {CVAT_BOX} rotation="90.00"/><tag label="night"/>'), TURNED),
        (cvat('<polygon label="car" points="100,100;300,110;200,140"/><points label="car" points="1,1"/>'), CAR),
        (cvat('<ellipse label="car" cx="200" cy="120" rx="100" ry="20" rotation="90"/>'), TURNED),
        (cvat('<mask label="car" rle="0, 8000" left="100" top="100" width="200" height="40"/>'), CAR),
        (labelme(dict(points=[[100, 100], [300, 110], [200, 140]]), dict(points=[[1, 1]], shape_type='point')), CAR),
        (
            labelme(dict(points=[[100, 100], [300, 100], [300, 140], [100, 140]], shape_type='rectangle', score=None)),
            CAR,
        ),
        (labelme(dict(points=[[200, 120], [230, 160]], shape_type='circle')), ('car', 150, 70, 250, 170)),
        (labelme(*(dict(points=[[x, 100], [x + 50, 100], [x, 140]], group_id=0) for x in (100, 250))), CAR),
        (studio(x=55, y=20 / 3, width=50, height=40 / 3, rotation=90, rectanglelabels=['car']), TURNED),
        (studio(points=[[25, 100 / 3], [75, 40], [50, 140 / 3]], polygonlabels=['car']), CAR),
        (studio(x=50, y=40, radiusX=25, radiusY=20 / 3, ellipselabels=['car']), CAR),
        (yolo(f'{LINE} 17'), CAR),
        (yolo(f'{LINE} 1.0'), CAR),
        (yolo(f'0 .25 {1 / 3} .75 {1 / 3} .75 {14 / 30} .25 {14 / 30} 3'), CAR),
        (yolo(f'{LINE} .1 .1 2 .9 .9 0', 'kpt_shape: [2, 3]'), CAR),
        (yolo(f'{LINE} .1 .1 .9 .9 17', 'kpt_shape: [2, 2]'), CAR),
        ({'a.txt': f'1{LINE[1:]}', 'classes.txt': 'bus\ncar\n', 'notes.json': dict(categories=[], info={})}, CAR),
        ({'a.txt': f'5{LINE[1:]}', 'classes.txt': 'car', 'notes.json': dict(categories=[dict(id=5, name='car')])}, CAR),
    ],
)
def test_a_shape_becomes_the_box_that_encloses_it(tmp_path, files, expected):
    assert boxes(write_files(tmp_path, files, 'a.jpg')) == [expected]


@pytest.mark.parametrize(
    'files',
    [
        {'labels.json': coco(['a.jpg'], score=0.02)},
        {'labels.json': coco(['a.jpg'], attributes=dict(score=0.9))},
        {'det_train.json': [dict(name='a.jpg', labels=[dict(category='car', score=0.5)])]},
        voc(f'{BNDBOX}<confidence>87.5</confidence>'),
        cvat(f'<box {CVAT_BOX}><attribute name="score">0.61</attribute></box>'),
        labelme(dict(points=[[1, 1], [9, 9]], score=0.4)),
        {'tasks.json': [dict(data=dict(image='a.jpg'), annotations=[], predictions=[dict(result=[])])]},
        yolo(f'{LINE} 0.93'),
        yolo(f'{LINE} 0.93 17'),
        yolo(f'{LINE} .1 .1 .9 .9 0.93', 'kpt_shape: [2, 2]'),
    ],
)
def test_predictions_are_never_taken_for_labels(tmp_path, files):
    write_files(tmp_path, files, 'a.jpg')
    with pytest.raises(UserError, match=r'predictions(,| are) not labels') as error:
        boxes(tmp_path)
    assert next(iter(files)) in str(error.value)
    assert open_dataset(f'images:{tmp_path}').splits['train']().names.tolist() == ['a.jpg']


def test_predictions_beside_labels_are_unused(tmp_path):
    files = {'val.json': coco(['a.jpg']), 'val_found.json': coco(['a.jpg'], bbox=[0, 0, 9, 9], score=0.5)}
    assert boxes(write_files(tmp_path, files, 'a.jpg'), 'val') == [CAR]
    assert open_dataset(tmp_path).unused == dict(predictions=1)


def test_key_points_need_their_shape(tmp_path):
    with pytest.raises(UserError, match='kpt_shape'):
        boxes(write_files(tmp_path, yolo(f'{LINE} .1 .1 2'), 'a.jpg'))


@pytest.mark.parametrize(
    ('name', 'image'),
    [
        ('..\\..\\media\\upload\\4\\0a1b2c3d-a.png', 'images/0a1b2c3d-a.png'),
        ('/label-studio/data/media/upload/4/0a1b2c3d-a.png', 'images/a.png'),
        ('images/9f8e7d6c__a.png', 'images/a.png'),
        ('a.png', 'images/9f8e7d6c__a.png'),
        ('/data/local-files/?d=night/v%C3%A9lo%201.png', unicodedata.normalize('NFD', 'images/vélo 1.png')),
        ('https://bucket.example/frames/a.png?signature=1', 'images/a.png'),
        ('a_png.rf.0123abcd.jpg', 'images/a.png'),
    ],
)
def test_an_image_is_found_under_the_name_that_a_tool_gave_it(tmp_path, name, image):
    write_files(tmp_path, {'result.json': coco([name])}, image, 'images/other.png')
    assert open_dataset(tmp_path).splits['train']().paths.tolist() == [f'{tmp_path}/{image}']


@pytest.mark.parametrize('label', ['v%C3%A9lo%201', '0a1b2c3d-vélo_1', '9f8e7d6c__vélo 1', 'vélo 1.png'])
@pytest.mark.parametrize(
    ('index', 'suffix', 'text'),
    [({'data.yaml': YAML}, 'txt', LINE), ({'classes.txt': 'car'}, 'txt', LINE), ({}, 'xml', voc()['a.xml'])],
)
def test_a_label_file_is_found_under_the_name_that_a_tool_gave_it(tmp_path, label, index, suffix, text):
    files = {f'labels/{label}.{suffix}': text, f'labels/b.{suffix}': text}
    assert boxes(write_files(tmp_path, index | files, 'images/vélo 1.png', 'images/b.png')) == [CAR, CAR]
    assert problems(tmp_path) == {}


def test_a_renamed_labelme_file_still_names_its_image(tmp_path):
    document = labelme(dict(points=[[100, 100], [300, 140]]))['a.json'] | dict(imagePath='..\\frames\\a.jpg')
    assert boxes(write_files(tmp_path, {'done/first.json': document}, 'frames/a.jpg', 'frames/b.jpg')) == [CAR]


@pytest.mark.parametrize(
    ('train', 'val', 'images', 'found'),
    [
        (['0.jpg', '1.jpg'], ['0.jpg', '1.jpg'], ['train/0.jpg', 'train/1.jpg', 'val/0.jpg'], ['val/0.jpg', '']),
        (['0.jpg'], ['0.jpg', '1.jpg'], ['train/0.jpg', 'train/1.jpg', 'val/0.jpg'], ['val/0.jpg', '']),
        (['0.jpg'], ['0.jpg'], ['train/0.jpg'], ['']),
        ([], ['0.jpg', '1.jpg'], ['val/0.jpg', 'old/1.jpg'], ['val/0.jpg', '']),
        ([], ['0.jpg', '1.jpg'], ['images/0.jpg', 'masks/1.png'], ['images/0.jpg', '']),
        ([], ['1.jpg', '1.png'], ['val/1.png'], ['', 'val/1.png']),
        ([], ['/x/front/0.jpg', '/x/rear/1.jpg'], ['front/0.jpg', 'front/1.jpg'], ['front/0.jpg', '']),
        ([], ['/up/1/0.jpg', '/up/2/0.jpg'], ['images/0.jpg'], ['', '']),
        (['front/0.jpg'], ['rear/0.jpg'], ['front/0.jpg'], ['']),
        ([], ['0000000a-00000001.jpg'], ['val/0000000b-00000001.jpg'], ['']),
        (['0.jpg'], ['1.jpg'], ['train/0.jpg', 'train/1.jpg'], ['train/1.jpg']),  # only the labels were split
        (['0.jpg'], ['0.jpg', 'train/1.jpg'], ['train/1.jpg', 'val/0.jpg', 'val/1.jpg'], ['val/0.jpg', 'train/1.jpg']),
    ],
)
def test_an_image_is_never_swapped_for_another_of_its_name(tmp_path, train, val, images, found):
    write_files(tmp_path, {'train.json': coco(train or ['other.jpg']), 'val.json': coco(val)}, *images)
    assert open_dataset(tmp_path).splits['val']().paths.tolist() == [file and f'{tmp_path}/{file}' for file in found]
    assert problems(tmp_path, 'val').get('missing_image', 0) == found.count('')


def test_a_label_file_keeps_to_its_own_folder_and_to_the_image_that_it_names(tmp_path):
    text = voc()['a.xml']
    files = {'train/a.xml': text, 'val/a.xml': text, 'train/day/b.xml': text}
    write_files(tmp_path, files, 'train/a.jpg', 'train/a.png', 'train/night/b.jpg')
    paths = {name: read().paths.tolist() for name, read in open_dataset(tmp_path).splits.items()}
    assert paths == dict(train=[f'{tmp_path}/train/a.jpg', ''], val=[''])
    assert problems(tmp_path) == dict(duplicate_image=1, image_without_record=1, missing_image=1)


@pytest.mark.parametrize(
    'paths', ['train: ../train/images\nval: ../valid/images', 'path: {outer}\ntrain: train/images']
)
def test_a_yolo_set_inside_another_reads_its_own_images(tmp_path, paths):
    for folder in ('train', 'valid', 'night/train'):
        write_files(tmp_path / folder, {'labels/a.txt': LINE}, 'images/a.jpg')
    write_files(tmp_path, {'night/data.yaml': f'{paths.format(outer=tmp_path)}\nnames: [car]'})
    splits = open_dataset(tmp_path / 'night').splits
    assert splits['train']().paths.tolist() == [f'{tmp_path}/night/train/images/a.jpg']
    if 'val' in splits:
        with pytest.raises(UserError, match='does not exist'):
            splits['val']()


def test_darknets_settings_say_which_list_is_for_validation(tmp_path):
    files = {
        'obj.data': 'classes = 1\ntrain = data/train.txt\nvalid = data/test.txt\nnames = data/obj.names\n',
        'obj.names': 'car\n',
        'train.txt': 'data/obj/a.jpg\n',
        'test.txt': '/content/darknet/data/obj/b.jpg\n',
        'obj/a.txt': '',
        'obj/b.txt': LINE,
    }
    write_files(tmp_path, files, 'obj/a.jpg', 'obj/b.jpg')
    assert (boxes(tmp_path), boxes(tmp_path, 'val')) == ([], [CAR])


def test_cvats_tracks_become_frames(tmp_path):
    corners = CVAT_BOX.removeprefix('label="car"')
    track = (
        f'<track id="0" label="car"><box frame="5" outside="0"{corners}/><box frame="10" outside="1"{corners}/></track>'
    )
    meta = '<start_frame>0</start_frame><stop_frame>10</stop_frame><frame_filter>step=5</frame_filter>'
    images = [f'images/frame_{frame:06}.PNG' for frame in (0, 5, 10)]
    write_files(tmp_path, {'annotations.xml': formats.cvat_xml(track, ['car'], meta)}, *images)
    assert [found for _, found in formats.content(tmp_path, 'train')] == [[], [CAR], []]


def test_cvats_masks_are_objects_and_cocos_crowds_are_not(tmp_path):
    def ignored(document):
        return open_dataset(write_files(tmp_path, {'val.json': document})).splits['val']().ignored.tolist()

    document = coco(['a.jpg', 'b.jpg'], iscrowd=1, segmentation=MASK)
    assert ignored(document) == [False, False]
    assert problems(tmp_path, 'val')['crowd_read_as_object'] == 2
    document['annotations'][0].update(iscrowd=0, segmentation=[])
    assert ignored(document) == [False, True]
    document['annotations'][1].update(attributes=dict(occluded=False))
    assert ignored(document) == [False, False]


@pytest.mark.parametrize('parent', ['vehicles', 'car'])
def test_roboflows_parent_category_is_no_class(tmp_path, parent):
    categories = [dict(id=0, name=parent, supercategory='none')]
    categories += [dict(id=number, name=name, supercategory=parent) for number, name in ((1, 'car'), (2, 'bus'))]
    write_files(tmp_path, {'train/_annotations.coco.json': coco(['a.jpg']) | dict(categories=categories)})
    assert open_dataset(tmp_path).splits['train']().class_ids == dict(car=1, bus=2)


def test_class_names_match_whatever_the_form_of_their_accents_and_an_empty_one_is_counted(tmp_path):
    names = ['vélo', unicodedata.normalize('NFD', 'vélo'), '']
    write_files(tmp_path, labelme(*(dict(label=name, points=[[0, 0], [9, 9]]) for name in names)), 'a.jpg')
    assert (boxes(tmp_path), problems(tmp_path)) == ([('vélo', 0, 0, 9, 9)] * 2, dict(box_without_class=1))


def test_a_yolo_path_elsewhere_wins_over_unlabelled_pictures_beside_the_file(tmp_path):
    files = {'repo/data.yaml': f'path: ../set\n{YAML}', 'set/labels/a.txt': LINE}
    assert boxes(write_files(tmp_path, files, 'set/images/a.jpg', 'repo/images/logo.png') / 'repo') == [CAR]


def test_a_tools_own_files_give_way_to_the_set_that_was_converted_from_them(tmp_path):
    write_files(tmp_path, yolo(LINE) | labelme(dict(points=[[0, 0], [9, 9]])), 'a.jpg')
    assert (boxes(tmp_path), problems(tmp_path)) == ([CAR], dict(unread_label_file=1))
    assert boxes(f'labelme:{tmp_path}') == [('car', 0, 0, 9, 9)]


@pytest.mark.parametrize('files', [cvat(f'<box {CVAT_BOX}/>'), voc(), labelme(dict(points=[[100, 100], [300, 140]]))])
def test_one_label_file_can_be_scored_against(tmp_path, files):
    found = [dict(file_name='a.jpg', category_name='car', bbox=[100, 100, 200, 40], score=0.5)]
    write_files(tmp_path, files | {'found.json': json.dumps(found)})
    assert apis.score(tmp_path / next(iter(files)), tmp_path / 'found.json')['AP'] == pytest.approx(100)
