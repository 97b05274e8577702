"""Pascal VOC's XML files, and IDD, which is written in them."""

import math
import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element

from mmnight.datasets.builder import RecordsBuilder, require_truth
from mmnight.datasets.readers import per_image, shapes
from mmnight.datasets.readers.base import Layout, Listing
from mmnight.datasets.readers.xml_files import number, numbers, read_xml
from mmnight.datasets.rides import IDD_CAMERAS
from mmnight.errors import UserError

FORMAT, IDD_FORMAT = 'voc', 'idd'
IDD_CLASSES = (
    *('person', 'rider', 'car', 'truck', 'bus', 'motorcycle', 'bicycle', 'autorickshaw', 'animal'),
    *('traffic light', 'traffic sign', 'vehicle fallback', 'caravan', 'trailer', 'train'),
)
_ROOT = re.compile(rb'<annotation[\s>/]')
_CORNERS = ('xmin', 'ymin', 'xmax', 'ymax')


def recognise(listing: Listing) -> Layout | None:
    frames = per_image.find_frames(listing, listing.ending_in('.xml'), _ROOT.search)
    if frames is None:
        return None
    folders = {frame.name.partition('/')[0].lower() for split in frames.splits.values() for frame in split}
    kind, classes = (IDD_FORMAT, IDD_CLASSES) if folders & set(map(str.lower, IDD_CAMERAS)) else (FORMAT, ())
    return Layout(kind, per_image.splits_of(kind, listing.root, frames, _add_file, classes), frames.files)


def _add_file(builder: RecordsBuilder, path: str) -> None:
    annotation = read_xml(path)
    try:
        if annotation.tag != 'annotation' and annotation.find('object') is None:
            raise ValueError(f'it holds <{annotation.tag}>, not <annotation>')
        size = annotation.find('size')
        width, height = (0 if size is None else number(size.findtext(key) or '0', key) for key in ('width', 'height'))
        builder.add_image(annotation.findtext('filename') or '', (round(width), round(height)))
        for item in annotation.findall('object'):
            _add_object(builder, item, path)
    except (ValueError, OverflowError) as error:
        raise UserError(f'{path} is not a VOC annotation: {error}.') from None


def _add_object(builder: RecordsBuilder, item: Element, path: str) -> None:
    """Corners are taken as written, by their names. A `difficult` object is an ignore region."""
    if not (name := item.findtext('name')):
        raise ValueError('an <object> has no <name>')
    score, corners = item.findtext('score') or item.findtext('confidence'), _corners(item)
    if (attributes := item.find('attributes')) is not None:  # CVAT's
        values = {attribute.findtext('name'): attribute.findtext('value') for attribute in attributes}
        score = score or values.get('score')
        if corners and (angle := number(values.get('rotation') or '0', 'rotation')):
            corners = shapes.around_rotated(corners, angle)
    if score:
        require_truth(number(score, 'score'), path)
    if corners is None:
        builder.problems['label_without_box'] += 1
    else:
        builder.add_box(name, corners, (item.findtext('difficult') or '').strip().lower() in ('1', 'true'))


def _corners(item: Element) -> Sequence[float] | None:
    if (box := item.find('bndbox')) is not None:
        return numbers(box.findtext, _CORNERS)
    if (box := item.find('robndbox')) is not None:  # roLabelImg's, whose angle is in radians
        x, y, width, height, angle = numbers(box.findtext, ('cx', 'cy', 'w', 'h', 'angle'))
        return shapes.around_rotated(
            (x - width / 2, y - height / 2, x + width / 2, y + height / 2), math.degrees(angle)
        )
    if points := item.findall('polygon/pt'):  # MIT's LabelMe, which CVAT also writes
        return shapes.around_points(numbers(point.findtext, 'xy') for point in points)
    return None
