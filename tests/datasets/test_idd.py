import numpy as np
import pytest

from mmnight import apis
from mmnight.datasets.domains import Domain
from mmnight.datasets.readers.voc import IDD_CLASSES
from mmnight.errors import UserError
from tests import formats
from tests.support import write_json

CAR = ('car', 0, 0, 20, 10)
FRAMES = {
    'train': [
        ('frontFar/ride_a/0000060', 64, [CAR, ('autorickshaw', 30, 5, 70, 20)]),  # leaves the image
        ('frontFar/ride_b/0000060', 48, [('vehicle fallback', 1, 2, 9, 8), ('person', 5, 9, 12, 9)]),  # no height
        ('sideLeft/ride_c/000090_r', 48, []),
        ('highquality_16k/HYD-2018/0000060', 96, [('trailer', 1, 1, 9, 9)]),
    ],
    'val': [
        ('frontNear/ride_d/0000060', 64, [CAR]),
        ('rearNear/ride_e/0000060', 64, [('car', 30, 10, 50, 30)]),
        ('highquality_16k/HYD-2019/0000060', 64, [CAR]),
    ],
    'test': [('sideRight/ride_f/0000060', 64, [])],
}


@pytest.fixture
def idd(tmp_path):
    rng = np.random.default_rng(0)
    splits = {
        split: [(f'{name}.jpg', rng.integers(0, 256, (32, width, 3), np.uint8), boxes) for name, width, boxes in frames]
        for split, frames in FRAMES.items()
    }
    root = formats.write_voc(tmp_path / 'IDD_Detection', splits, lists='')
    (root / 'Annotations/sideRight/ride_f/0000060.xml').unlink()
    for stray in ('.0000060.xml.swp', '0000060.xml~', '#0000060.xml#', '0000060 copy.xml'):
        (root / 'Annotations/frontFar/ride_a' / stray).write_text('<<<')
    return root


def test_every_quirk_reads_rightly(idd):
    report = apis.inspect(idd.parent)
    assert report['format'] == 'idd'
    assert {split: entry['images'] for split, entry in report['splits'].items()} == dict(train=4, val=3, test=1)
    train = report['splits']['train']
    assert train['boxes'] == {'car': 1, 'autorickshaw': 1, 'vehicle fallback': 1, 'trailer': 1}
    assert train['problems'] == dict(box_without_area=1, image_without_boxes=1, box_leaving_image=1)

    records = Domain(str(idd)).frames()
    assert records.classes == IDD_CLASSES
    assert records.names[:2].tolist() == ['frontFar/ride_a/0000060.jpg', 'frontFar/ride_b/0000060.jpg']
    assert records.paths.tolist() == [f'{idd}/JPEGImages/{name}' for name in records.names]
    assert records.boxes[0].tolist() == [0, 0, 20, 10]  # nothing is subtracted
    assert records.sizes[:, 0].tolist() == [64, 48, 96, 48]


@pytest.mark.parametrize(
    ('cameras', 'counts'),
    [
        ({}, [4, 3]),
        (dict(cameras='non_hq'), [3, 2]),
        (dict(cameras='non_hq', val_cameras='all'), [3, 3]),
        (dict(cameras=['frontFar']), [2, 0]),
    ],
)
def test_camera_filters(idd, cameras, counts):
    domains = [Domain.parse(dict(path=str(idd), split=split, idd=cameras)) for split in ('train', 'val')]
    assert [len(domain.frames()) for domain in domains] == counts


def test_an_empty_filter_names_the_cameras_found(idd):
    with pytest.raises(UserError, match=r'cameras=rearNear.*frontFar \(2\)'):
        Domain.parse(dict(path=str(idd), idd=dict(cameras='rearNear'))).require_frames(labelled=True)


def test_frames_of_one_name_are_scored_apart(idd, tmp_path):
    def score(*names):
        results = [dict(file_name=name, category_name='car', bbox=[0, 0, 20, 10], score=1) for name in names]
        return apis.score(idd, write_json(tmp_path / 'results.json', results), domain='non_hq')['AP50']

    assert score('frontNear/ride_d/0000060.jpg') == score('D:\\IDD\\frontNear\\ride_d\\0000060.png') > 50
    assert score('rearNear/ride_e/0000060.jpg') == 0
    with pytest.raises(UserError, match='fits several images'):
        score('0000060.jpg')


def test_the_papers_configs_train_on_it_with_its_fifteen_classes(idd, smoke):
    for config, domains in (('faster_rcnn_idd', ['idd']), ('domain_head_bdd2idd', ['bdd', 'idd'])):
        run = smoke(config, f'{config} on idd', targets=[idd])
        assert list(run.metrics) == domains
        assert tuple(run.metrics['idd']['per_class']) == IDD_CLASSES
        run.metrics['idd'].pop('routed', None)
        assert run.metrics['idd'] == apis.score(idd, run.work_dir / 'predictions/idd.json', domain='idd')


@pytest.mark.parametrize(
    ('edit', 'message'),
    [(lambda xml: xml[:-20], 'is not complete XML'), (lambda xml: xml.replace('>20<', '>wide<'), "<xmax> is 'wide'")],
)
def test_a_bad_file_is_named(idd, edit, message):
    path = idd / 'Annotations/frontNear/ride_d/0000060.xml'
    path.write_text(edit(path.read_text()))
    with pytest.raises(UserError, match=f'ride_d/0000060.xml.*{message}'):
        apis.inspect(idd)
