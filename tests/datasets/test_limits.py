import shutil

import pytest
from PIL import Image

from mmnight import apis
from mmnight.datasets import images
from mmnight.errors import UserError
from tests import formats
from tests.support import write_json

ENTITY = (
    '<?xml version="1.0"?><!DOCTYPE a [<!ENTITY c "car">]><annotation><object><name>&c;</name></object></annotation>'
)


@pytest.mark.parametrize('side', [9000, 15_000])  # Pillow has a limit of its own, between the two
def test_a_huge_image_is_refused_without_decoding_it(tmp_path, monkeypatch, side):
    Image.new('1', (side, side)).save(tmp_path / 'huge.png')
    monkeypatch.setattr(images.cv2, 'imdecode', lambda *_: pytest.fail('decoded'))
    with pytest.raises(UserError, match=r'huge\.png is over the limit of 80,000,000 pixels'):
        images.read_image(str(tmp_path / 'huge.png'))


def test_a_data_set_of_huge_images_is_refused_before_training(smoke, scenes, tmp_path, monkeypatch):
    monkeypatch.setattr(images, 'MOST_PIXELS', 1000)
    with pytest.raises(UserError, match='over the limit'):
        smoke('day_only_bdd', tmp_path, dry_run=True)


def test_too_many_boxes_on_one_image_are_refused(tmp_path):
    def labels(count):
        box = dict(category='car', box2d=dict(x1=0, y1=0, x2=5, y2=5))
        return write_json(tmp_path / f'{count}.json', [dict(name='a.jpg'), dict(name='b.jpg', labels=[box] * count)])

    assert apis.inspect(labels(10_000))['splits']['val']['boxes'] == {'car': 10_000}
    with pytest.raises(UserError, match=r'b\.jpg has 10,001 boxes, and the limit is 10,000'):
        apis.inspect(labels(10_001))


@pytest.mark.parametrize(
    ('write', 'pattern', 'megabytes'),
    [
        (formats.write_bdd, '*train*.json', 4000),
        (formats.write_coco, '*train*.json', 4000),
        (formats.write_voc, '*.xml', 32),
        (formats.write_yolo, 'labels/**/*.txt', 32),
        (formats.write_yolo, '*.yaml', 1),
    ],
)
def test_a_label_file_past_its_limit_is_refused_unread(tmp_path, write, pattern, megabytes):
    scenes = formats.draw(2, 0)
    write(tmp_path, dict(train=scenes, val=scenes), sorted({box[0] for scene in scenes for box in scene[2]}))
    with min(tmp_path.rglob(pattern)).open('r+b') as file:
        file.truncate((megabytes + 1) * 10**6)  # sparse: it takes no room
    with pytest.raises(UserError, match=f'the limit for such a file is {megabytes:,} MB'):
        apis.inspect(tmp_path)
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize('encoding', ['utf-8', 'utf-16'])
def test_xml_entities_are_never_expanded(tmp_path, encoding):
    formats.write_voc(tmp_path, dict(train=formats.draw(2, 0)))
    min(tmp_path.rglob('*.xml')).write_text(ENTITY, encoding)
    with pytest.raises(UserError, match='declares XML entities'):
        apis.inspect(tmp_path)
