"""CVAT's own XML: "CVAT for images" and "CVAT for video", of a job, a task or a project."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

from mmnight.datasets.builder import RecordsBuilder, require_truth
from mmnight.datasets.readers import per_split, shapes
from mmnight.datasets.readers.base import Layout, Listing, head_of, mapped, split_of
from mmnight.datasets.readers.xml_files import number, numbers, read_xml
from mmnight.datasets.records import Records
from mmnight.errors import UserError
from mmnight.limits import MOST_FRAMES, MOST_XML_MB

FORMAT = 'cvat'
_ROOT = re.compile(rb'<annotations[\s>].*?<(version|meta|image|track)[\s>]', re.DOTALL)
_SUBSET = re.compile(rb'subset=["\']([^"\']*)')


class _Image(NamedTuple):
    name: str
    subset: str
    size: tuple[int, int]
    shapes: Iterable[Element]


def recognise(listing: Listing) -> Layout | None:
    """A project's one file may hold several splits, as its images' subsets."""
    found = per_split.label_files(listing, listing.ending_in('.xml'), lambda path: bool(_ROOT.search(head_of(path))))
    labels = per_split.by_split(listing, found, 'CVAT')
    default = None
    if len(labels) == 1:
        ((default, file),) = labels.items()
        subsets = set(_SUBSET.findall(mapped(listing.root / file))) or {b''}
        labels = {split_of(subset.decode(errors='replace')) or default: file for subset in subsets}
    return per_split.layout(FORMAT, listing, labels, partial(_parse, default))


def _parse(default: str | None, path: Path, split: str) -> Records:
    """With a `default` split, only the images whose subsets are `split` are read."""
    document = read_xml(path, MOST_XML_MB)
    classes = [label for label in document.iterfind('meta/*/labels/label') if label.find('parent') is None]
    builder = RecordsBuilder(FORMAT, [c.findtext('name', '') for c in classes if c.findtext('type') != 'tag'])
    try:
        images = [*_images(document)] or [*_frames(document)]
        images = [image for image in images if default is None or (split_of(image.subset) or default) == split]
        several = len({image.subset for image in images}) > 1
        for name, subset, size, items in images:
            builder.add_image(f'{subset}/{name}' if several else name, size)
            for item in items:
                _add_shape(builder, item, path)
    except (ValueError, OverflowError) as error:
        raise UserError(f"{path} is not CVAT's XML: {error}.") from None
    return builder.build()


def _images(document: Element) -> Iterator[_Image]:
    for image in document.iterfind('image'):
        width, height = (round(number(image.get(side, '0'), side)) for side in ('width', 'height'))
        yield _Image(_text(image, 'name').replace('\\', '/'), image.get('subset', ''), (width, height), image)


def _frames(document: Element) -> Iterator[_Image]:
    """A video's tracks, as frames under the names that CVAT gives their files."""
    frames: dict[tuple[str, int], list[Element]] = defaultdict(list)
    tracks = document.findall('track')
    if len({track.get('task_id') for track in tracks}) > 1:
        raise ValueError("it has tracks of several videos. Export the project as 'CVAT for images'")
    for track in tracks:
        for item in track:
            if item.get('outside') != '1' and 'frame' in item.attrib:
                item.set('label', _text(track, 'label'))
                frames[track.get('subset', ''), int(_text(item, 'frame'))].append(item)
    if (last := document.findtext('meta/*/stop_frame')) is not None:  # frames with no track are background
        step = re.search(r'step=(\d+)', document.findtext('meta/*/frame_filter', ''))
        numbers = range(int(document.findtext('meta/*/start_frame', '0')), int(last) + 1, int(step[1]) if step else 1)
        if len(numbers) > MOST_FRAMES:
            raise ValueError(f'it has {len(numbers):,} frames, and the limit is {MOST_FRAMES:,}')
        frames = {('', frame): [] for frame in numbers} | frames
    width, height = (int(document.findtext(f'meta//original_size/{side}', '0')) for side in ('width', 'height'))
    for subset, frame in sorted(frames):
        yield _Image(f'frame_{frame:06}.png', subset, (width, height), frames[subset, frame])


def _add_shape(builder: RecordsBuilder, item: Element, path: Path) -> None:
    if item.tag == 'tag':  # of the whole image
        return
    if score := item.get('score') or (len(item) and _score_attribute(item)):
        require_truth(number(score, 'score'), path)
    if corners := _corners(item):
        builder.add_box(_text(item, 'label'), corners)
    else:
        builder.problems['label_without_box'] += 1


def _score_attribute(item: Element) -> str | None:
    texts = (child.text or '' for child in item if child.get('name') in ('score', 'confidence'))
    return next((text for text in texts if re.fullmatch(r'0?\.\d+', text)), None)


def _corners(item: Element) -> Sequence[float] | None:
    angle = number(text, 'rotation') if (text := item.get('rotation')) else 0
    match item.tag:
        case 'box':
            box = numbers(item.get, ('xtl', 'ytl', 'xbr', 'ybr'))
            return shapes.around_rotated(box, angle) if angle else box
        case 'ellipse':
            x, y, radius_x, radius_y = numbers(item.get, ('cx', 'cy', 'rx', 'ry'))
            return shapes.around_ellipse(x, y, radius_x, radius_y, angle)
        case 'mask':
            left, top, width, height = numbers(item.get, ('left', 'top', 'width', 'height'))
            return left, top, left + width, top + height
        case 'polygon':
            points = (point.split(',') for point in _text(item, 'points').split(';'))
            return shapes.around_points([number(text, 'points') for text in point] for point in points)
    return None


def _text(item: Element, key: str) -> str:
    if text := item.get(key):
        return text
    raise ValueError(f'a <{item.tag}> has no {key}')
