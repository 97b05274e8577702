from mmnight.evaluation.detections import Detections
from mmnight.evaluation.matches import match
from mmnight.evaluation.mistakes import find_mistakes, most_improved
from tests.stored import records

CAR, BUS = 0, 1
LEFT, RIGHT, NOWHERE = (0, 0, 20, 20), (50, 0, 20, 20), (0, 50, 20, 20)
TRUTH = records([[(CAR, *LEFT), (BUS, *RIGHT)], [(CAR, *LEFT), (CAR, *RIGHT, True)], [(BUS, *LEFT)]], ['car', 'bus'])
FOUND = [
    (0, CAR, *LEFT, 0.9),
    (0, CAR, *RIGHT, 0.8),  # a bus
    (1, CAR, *RIGHT, 0.8),  # an ignore region
    (1, BUS, *NOWHERE, 0.7),
    (1, CAR, *LEFT, 0.6),  # F1 peaks here, at 4 / 8
    (2, CAR, *NOWHERE, 0.2),
]


def mistakes(rows):
    detections = Detections.from_rows(rows)
    return find_mistakes(TRUTH, detections, match(TRUTH, detections))


def test_a_worked_case():
    found = mistakes(FOUND)
    assert found.min_score == 0.6
    assert (found.found.tolist(), found.missed.tolist(), found.false.tolist()) == ([1, 1, 0], [1, 0, 1], [1, 1, 0])
    assert sorted(found.detections.scores[found.right]) == [0.6, 0.9]
    assert found.confusion.tolist() == [[2, 0, 0], [1, 0, 1], [0, 1, 0]]


def test_no_detections_miss_everything():
    assert mistakes([]).confusion.tolist() == [[0, 0, 2], [0, 0, 2], [0, 0, 0]]


def test_frames_rank_by_the_mistakes_they_lost_and_confidence_alone_changes_none():
    before, after = mistakes(FOUND), mistakes([(0, CAR, *LEFT, 0.5), (0, BUS, *RIGHT, 0.5), (2, BUS, *LEFT, 0.5)])
    assert (most_improved(before, after, 3), most_improved(before, after, 1)) == ([0, 2], [0])
    timid = mistakes([(*row[:-1], row[-1] / 10) for row in FOUND])
    assert most_improved(before, timid, 3) == most_improved(timid, before, 3) == []
