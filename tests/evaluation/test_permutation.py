import numpy as np
import pytest

from mmnight.datasets.builder import RecordsBuilder
from mmnight.evaluation.detections import Detections, to_xywh
from mmnight.evaluation.evidence import unmatched
from mmnight.evaluation.permutation import likely_order

CLASSES = ('car', 'truck', 'person', 'sign')


def scene(count=300):
    rng, builder = np.random.default_rng(0), RecordsBuilder('coco', CLASSES)
    for image in range(count):
        builder.add_image(f'{image}.jpg')
        builder.add_box(rng.choice(CLASSES, p=[0.6, 0.1, 0.15, 0.15]), [10, 10, 50, 50])
    return builder.build()


def found_as(truth, labels):
    return Detections(truth.owners, np.asarray(labels), to_xywh(truth.boxes), np.linspace(0.9, 0.4, len(labels)))


@pytest.mark.parametrize('order', [(0, 1, 2, 3), (0, 1, 3, 2), (2, 0, 3, 1)])
def test_the_order_is_recovered_through_a_fifth_of_wrong_classes(order):
    truth, rng = scene(), np.random.default_rng(1)
    meant = np.where(rng.random(300) < 0.2, rng.integers(4, size=300), truth.labels)
    expected = None if order == (0, 1, 2, 3) else [CLASSES[label] for label in order]
    likely = likely_order(truth, found_as(truth, np.argsort(order)[meant]), CLASSES)
    assert (likely and list(likely)) == expected


def test_the_label_files_order_needs_less_evidence_and_settles_what_is_never_found():
    truth, in_file = scene(), ['car', 'sign', 'truck', 'person']
    found = found_as(truth, np.array([0, 2, 3, 1])[truth.labels])
    few = found.take(np.flatnonzero((truth.labels == 0) | (np.cumsum(truth.labels == 3) <= 8) & (truth.labels == 3)))
    assert likely_order(truth, few, CLASSES) is None
    assert list(likely_order(truth, few, in_file)) == in_file
    assert likely_order(truth, found_as(truth, truth.labels), in_file) is None


def test_a_weak_detector_or_a_few_boxes_raise_no_doubt():
    truth, few = scene(), scene(4)
    assert (
        likely_order(truth, found_as(truth, np.where(truth.labels == 1, 0, truth.labels)), CLASSES) is None
    )  # trucks as cars
    assert likely_order(few, found_as(few, 3 - few.labels), CLASSES) is None


def street(**counts):
    builder = RecordsBuilder('coco', tuple(counts))
    for image, name in enumerate(np.repeat(list(counts), list(counts.values())).tolist()):
        builder.add_image(f'{image}.jpg')
        builder.add_box(name, [10, 10, 50, 50])
    return builder.build()


@pytest.mark.parametrize('cars', [0, 200])
def test_truck_and_bus_swapped_with_four_boxes_each_are_named(cars):
    truth = street(car=cars, truck=4, bus=4)
    likely = likely_order(truth, found_as(truth, np.array([0, 2, 1])[truth.labels]), truth.classes)
    assert list(likely.items()) == [('car', False), ('bus', False), ('truck', False)]


def test_three_rare_classes_in_a_ring_are_named_though_false_cars_outscore_them_and_others_are_confused():
    truth = street(car=50, van=1, cab=1, rider=3, bike=3, motor=3)
    found = found_as(truth, np.array([0, 2, 1, 4, 5, 3])[truth.labels])
    columns = found.owners, found.labels, found.boxes, found.scores
    false = found.owners, 0 * found.labels, found.boxes + 100, np.full(len(truth), 0.8)
    found = Detections(*map(np.concatenate, zip(columns, false, strict=True)))
    assert list(likely_order(truth, found, truth.classes)) == ['car', 'van', 'cab', 'motor', 'rider', 'bike']


@pytest.mark.parametrize(('trucks', 'buses'), [(4, 4), (3, 12), (15, 15)])
@pytest.mark.parametrize('called_truck', [(0.5, 0.5), (0.9, 0.9), (0.7, 0.3)])
def test_an_honest_detector_that_confuses_look_alikes_is_seldom_doubted(trucks, buses, called_truck):
    truth, rng = street(truck=trucks, bus=buses), np.random.default_rng(0)
    guesses = rng.random((200, len(truth))) > np.take(called_truck, truth.labels)
    assert sum(bool(likely_order(truth, found_as(truth, own.astype(int)), truth.classes)) for own in guesses) <= 3


def test_boxes_disagree_where_class_or_place_differs():
    truth = scene(3)
    own = found_as(truth, [0, 1, 2])
    other = Detections(
        own.owners, np.array([0, 3, 2]), own.boxes + np.array([[3], [0], [30]]) * [1, 1, 0, 0], own.scores
    )
    assert unmatched(truth, own, other).tolist() == unmatched(truth, other, own).tolist() == [False, True, True]
