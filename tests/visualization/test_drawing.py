import cv2
import numpy as np
import pytest

from mmnight.datasets.builder import RecordsBuilder, with_paths
from mmnight.evaluation.detections import Detections
from mmnight.visualization.drawing import class_colour, contact_sheet, draw_boxes
from mmnight.visualization.frames import draw_frames
from mmnight.visualization.text import legible

DARK = np.zeros((120, 200, 3), np.uint8)
BOX = np.array([[50.0, 40, 60, 50]])


def test_every_class_has_its_own_colour_with_the_contrast_that_wcag_asks_against_black():
    colours = np.array([class_colour(label) for label in range(30)])
    luminance = ((colours / 255 + 0.055) / 1.055) ** 2.4 @ [0.0722, 0.7152, 0.2126]
    assert ((luminance + 0.05) / 0.05).min() >= 7
    assert len(np.unique(colours, axis=0)) == 30


def test_a_box_is_drawn_on_its_edges_and_on_a_copy():
    rows, columns = np.nonzero(draw_boxes(DARK, BOX, [0], ['']).any(axis=2))
    assert (columns.min(), rows.min(), columns.max(), rows.max()) == (50, 40, 110, 90)
    assert not DARK.any()


def test_a_later_text_never_hides_an_earlier_one():
    alone = draw_boxes(DARK, BOX, [0], ['car 90%'])
    crowded = draw_boxes(DARK, BOX.repeat(3, axis=0), [0, 1, 2], ['car 90%', 'bus 50%', 'van 40%'])
    assert alone[:39].any()
    assert (crowded[:39] == alone[:39]).all()
    assert (crowded[92:] == class_colour(1)).all(axis=2).any()


@pytest.mark.parametrize('box', [[-20, -20, 500, 500], [195, 118, 4, 1], [0, 0, 0, 0]])
@pytest.mark.parametrize('size', [4, 120])
def test_a_long_text_at_any_edge_stays_in_the_picture(box, size):
    image = DARK[:size, :size]
    assert draw_boxes(image, np.array([box], float), [0], ['articulated lorry ' * 3]).shape == image.shape


def test_other_scripts_are_drawn_as_themselves_or_else_as_a_number():
    first, second = (draw_boxes(DARK, BOX, [0], [text]) for text in ('мост', 'знак'))
    assert (first != second).any()
    assert legible('véhicule', '#3') == 'véhicule'
    assert legible('\u0378\u0379 80%', '#3') == '#3 80%'  # unassigned, so in no font


def test_a_contact_sheet_shows_images_of_any_size_whole():
    images = [np.full((height, width, 3), 251 + n, np.uint8) for n, (height, width) in enumerate([(9, 30), (40, 8)])]
    sheet = contact_sheet([('both', images), ('one', images[:1])])
    assert [(sheet == value).all(axis=2).sum() for value in (251, 252)] == [2 * 9 * 30, 40 * 8]


def test_each_scored_frame_is_drawn_with_its_own_labels_and_confident_detections(tmp_path):
    builder, names = RecordsBuilder('made', ['car', 'bus', 'van']), ['front/0.png', 'rear/0.png']
    for name in names:
        (tmp_path / name).parent.mkdir()
        cv2.imwrite(str(tmp_path / name), DARK)
        builder.add_image(name)
    builder.add_box('car', [10, 30, 60, 90])
    truth = with_paths(builder.build(), [str(tmp_path / name) for name in names])
    found = Detections.from_rows([[1, 2, *BOX[0], 0.1], [0, 1, *BOX[0], 0.9]])
    draw_frames(truth, found, tmp_path / 'shown')
    pictures = [cv2.imread(str(tmp_path / 'shown' / name)) for name in names]
    shown = [[label for label in range(3) if (p == class_colour(label)).all(axis=2).any()] for p in pictures]
    assert shown == [[1], [0]]
