import json

import numpy as np
import pytest

from mmnight import apis
from mmnight.errors import UserError
from tests.support import SUMMARY, pycocotools_scores, write_json

CLASSES = ['person', 'car', 'bus']


def scalabel(boxes, images):
    frames = [
        {'name': f'{image:03}.jpg', 'attributes': {'timeofday': 'night'}, 'labels': []} for image in range(images)
    ]
    for box in boxes:
        x, y, width, height = box['bbox']
        frames[box['image_id']]['labels'].append(
            {
                'category': CLASSES[box['category_id']],
                'box2d': dict(x1=x, y1=y, x2=x + width - 1, y2=y + height - 1),
                'attributes': {'crowd': bool(box.get('iscrowd'))},
                'score': box.get('score'),
            }
        )
    return frames


def named(results):
    return [dict(r, file_name=f'{r["image_id"]:03}.jpg', category_name=CLASSES[r['category_id']]) for r in results]


def random_case(seed, images=12):
    """Crowds, tied scores, images with no boxes, and one image with more detections than COCO's cap."""
    rng = np.random.default_rng(seed)
    truth = [
        dict(
            image_id=int(rng.integers(images - 2)),
            category_id=int(rng.integers(3)),
            bbox=[*rng.integers(0, 300, 2).tolist(), *rng.integers(4, 160, 2).tolist()],
            iscrowd=int(rng.random() < 0.1),
        )
        for _ in range(80)
    ]
    found = [
        dict(
            image_id=box['image_id'] if rng.random() < 0.8 else int(rng.integers(images)),
            category_id=box['category_id'],
            bbox=np.maximum(1, box['bbox'] + rng.integers(-8, 9, 4)).tolist(),
            score=round(rng.random(), 2),
        )
        for box in [*truth[10:], *truth[30:], *[truth[0]] * 150]
    ]
    return truth, found


@pytest.mark.parametrize('seed', range(4))
@pytest.mark.parametrize('form', ['coco results', 'whole coco file', 'scalabel'])
def test_scores_equal_pycocotools(tmp_path, seed, form):
    truth, found = random_case(seed)
    predictions = {
        'coco results': named(found),
        'whole coco file': {
            'images': [{'id': image, 'file_name': f'val/{image:03}.jpg'} for image in range(12)],
            'categories': [{'id': 2, 'name': 'bus'}, {'id': 1, 'name': 'Car'}, {'id': 0, 'name': 'pedestrian'}],
            'annotations': found,
        },
        'scalabel': scalabel(found, 12),
    }[form]
    scores = apis.score(
        write_json(tmp_path / 'l.json', scalabel(truth, 12)), write_json(tmp_path / 'p.json', predictions)
    )
    summary, per_class = pycocotools_scores(range(12), range(3), truth, found)
    assert {key: scores[key] for key in SUMMARY} == pytest.approx(summary, abs=1e-9)
    assert [scores['per_class'][name]['AP'] for name in CLASSES] == pytest.approx(per_class, abs=1e-9)


@pytest.mark.parametrize('file', ['bbox_predictions.json', 'bbox_predictions_empty.json'])
def test_scores_equal_scalabels_own_expected_ones(real_data, file):
    folder = real_data / 'formats/scalabel_eval'
    expected = json.loads((folder / 'expected_det_eval.json').read_text())[file]
    scores = apis.score(folder / 'track_sample_anns.json', folder / file)
    assert {key: scores[key] for key in SUMMARY} == pytest.approx({key: expected[key] for key in SUMMARY}, abs=1e-9)
    in_2020 = {'person': 'pedestrian', 'motor': 'motorcycle', 'bike': 'bicycle'}
    for name, entry in scores['per_class'].items():
        assert (-1 if entry['AP'] is None else entry['AP']) == pytest.approx(expected[f'AP/{in_2020.get(name, name)}'])


@pytest.fixture
def score(tmp_path):
    """Score results against two images: a small car on one, and a small bus on the other."""
    truth = [dict(image_id=image, category_id=image + 1, bbox=[5, 5, 10, 10]) for image in range(2)]
    labels = write_json(tmp_path / 'labels.json', scalabel(truth, 2))
    return lambda results, **options: apis.score(labels, write_json(tmp_path / 'p.json', results), **options)


CAR = dict(image_id=0, category_id=1, bbox=[5, 5, 10, 10], score=0.9)


def test_no_detections_score_zero_and_a_class_with_no_boxes_is_not_scored(score):
    scores = score([])
    assert (scores['AP'], scores['APs'], scores['APl']) == (0, 0, None)
    assert scores['per_class']['car'] == {'AP': 0, 'AP50': 0, 'boxes': 1}
    assert scores['per_class']['person'] == {'AP': None, 'AP50': None, 'boxes': 0}


def test_an_image_with_no_prediction_counts_as_missed(score):
    scores = score(named([CAR]), domain='night')
    assert (scores['images'], scores['AP'], len(scores['per_class'])) == (2, pytest.approx(50), 9)


@pytest.mark.parametrize(
    ('results', 'message'),
    [
        (named([dict(CAR, image_id=7)]), r'007\.jpg, which is not among the 2 images'),
        ([CAR], 'by number alone'),
        ([dict(named([CAR])[0], category_name='kite')], r'predicts only kite \(1\)'),
        ([dict(named([CAR])[0], score='NaN')], 'not a finite number'),
        (scalabel([dict(CAR, score=None)], 1), 'labels, not predictions'),
        ({'results': []}, 'does not hold COCO or Scalabel'),
    ],
)
def test_predictions_that_cannot_be_matched_are_refused(score, results, message):
    with pytest.raises(UserError, match=message):
        score(results)


def test_another_domains_predictions_are_left_out_and_two_names_for_one_image_are_refused(scenes, burn_in, tmp_path):
    day, night = (json.loads((burn_in / f'predictions/{name}.json').read_text()) for name in ('day', 'night'))

    def score(results):
        return apis.score(scenes, write_json(tmp_path / 'results.json', results), domain='night')

    assert score(day + night) == score(night)
    with pytest.raises(UserError, match='not among the 4 images'):
        score(day)
    with pytest.raises(UserError, match='both fit the labelled image'):
        score([dict(result, file_name=f'{folder}/{result["file_name"]}') for folder in 'ab' for result in night])
