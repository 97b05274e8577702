import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mmdet.structures.bbox import HorizontalBoxes

from mmnight.datasets.night_synthesis import NightSynthesis, shining_classes
from mmnight.datasets.sampler import seeded
from mmnight.errors import UserError

CLASSES = ('person', 'car', 'traffic light', 'traffic sign')
BOX = [140, 100, 180, 130]


def night(label, seed, box=BOX, image=None, ignored=False, kind=np.array, **settings):
    image = np.full((180, 320, 3), 110, np.uint8) if image is None else image
    results = dict(img=image, gt_bboxes=kind([box]), gt_bboxes_labels=np.array([label]), gt_ignore_flags=[ignored])
    with seeded(seed):
        results = NightSynthesis(CLASSES, **dict(prob=1) | settings)(results)
    assert np.asarray(getattr(results['gt_bboxes'], 'tensor', results['gt_bboxes'])).tolist() == [box]
    return results['img']


def mean_night(label, **settings):
    return np.mean([night(label, seed, **settings) for seed in range(30)], axis=(0, 3))


def test_the_scene_darkens_and_each_kind_of_object_shines_in_its_own_way():
    person, car, light, sign = map(mean_night, range(4))
    assert person.mean() < 110 / 2
    left, middle, right = (car - person)[110:120, [146, 160, 174]].mean(axis=0)
    assert min(left, right) > middle + 20
    assert (light - person)[115, 160] > max(80, 2 * (light - person)[115, 190])
    assert (sign - person)[100:130, 140:180].min() > 5
    assert abs((sign - person)[:, :139].mean()) < 2


def test_it_can_be_told_which_classes_shine_and_an_ignore_region_does_not():
    assert np.array_equal(night(0, 1, signals=['Person']), night(2, 1))
    assert np.array_equal(night(2, 1, signals=[]), night(0, 1))
    assert np.array_equal(night(2, 1, ignored=True), night(0, 1))
    with pytest.raises(UserError, match=r"'trafic light' among its signals.*Did you mean 'traffic light'"):
        NightSynthesis(CLASSES, signals=['trafic light'])


def test_usual_names_are_matched_however_they_are_spelt():
    vehicles, signals = ['Cars', 'school_bus', 'vehicle.truck'], ['TrafficLight', 'traffic-signal', 'red light']
    signs, others = ['bus stop sign', 'trafficsign'], ['street light', 'carriage', 'design', 'car mirror', 'cart']
    given = dict.fromkeys(('vehicles', 'signals', 'signs'))
    assert shining_classes(vehicles + signals + signs + others, given) == dict(
        vehicles=vehicles, signals=signals, signs=signs
    )


def test_any_kind_of_box_or_raw_pixel_gives_the_same_night_and_the_input_is_kept():
    image = np.random.default_rng(0).integers(0, 256, (180, 320, 3), np.uint8)
    before, expected = image.copy(), night(1, 3, image=image)
    assert np.array_equal(image, before)
    assert np.array_equal(night(1, 3, image=image, kind=HorizontalBoxes), expected)
    assert np.array_equal(night(1, 3, image=image.astype(np.float32)), expected)
    assert np.array_equal(night(1, 3, image=image, prob=0), image)
    with pytest.raises(UserError, match='before any normalisation'):
        night(1, 3, image=image / 255)
    with pytest.raises(UserError, match='after LoadAnnotations'):
        NightSynthesis(CLASSES)(dict(img=image))


@given(
    st.integers(1, 70), st.integers(1, 70), st.integers(0, 3), *[st.integers(-50, 120)] * 2, *[st.integers(0, 90)] * 2
)
def test_any_size_of_image_and_any_box_will_do(height, width, label, x, y, across, down):
    image = night(label, height, [x, y, x + across, y + down], np.full((height, width, 3), 200, np.uint8))
    assert (image.shape, image.dtype) == ((height, width, 3), np.uint8)
