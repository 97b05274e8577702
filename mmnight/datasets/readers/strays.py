"""Telling what a file is that no reader took."""

import re
from pathlib import Path

import msgspec

from mmnight.datasets.files import IMAGE_SUFFIXES
from mmnight.datasets.readers.base import head_of, read_json, split_of
from mmnight.datasets.readers.xml_files import read_xml
from mmnight.datasets.video import is_video
from mmnight.errors import UserError
from mmnight.limits import MOST_XML_MB

LABELS, PREDICTIONS, OTHER = 'unread_label_file', 'predictions', 'other_file'
VIDEO, UNSUPPORTED_IMAGE, UNSUPPORTED_VIDEO = 'unused_video', 'unsupported_image', 'unsupported_video'
SCORE = re.compile(rb'"(?:score|confidence)"\s*:\s*0\.\d*[1-9]')

_BY_SUFFIX = {
    UNSUPPORTED_IMAGE: '.heic .heif .avif .jxl .jp2 .jfif .jpe .mpo .gif .ppm .pgm .pnm .exr .dng .raw .cr2 .nef .arw',
    UNSUPPORTED_VIDEO: '.dv .insv .m2v .mod .seq .y4m .braw .r3d .rm .rmvb',
    LABELS: '.tfrecord .tfrecords .record',
}
_KINDS = {suffix: kind for kind, suffixes in _BY_SUFFIX.items() for suffix in suffixes.split()}
_JSON, _TABLES = ('.json', '.jsonl', '.ndjson', '.odgt', '.manifest'), ('.txt', '.csv', '.tsv', '.lst')
_OPAQUE = ('.mat', '.pkl', '.npy', '.npz', '.parquet', '.xlsx', '.zip')  # labels if their paths say so
_LABEL_WORD = re.compile(r'label|annot|instances|(?<![a-z])(gt|anns?)(?![a-z])', re.IGNORECASE)
_JSON_KEY = re.compile(
    rb'"(b?box(es|2d)?|bndbox|bounding_?box(es)?|gtboxes|shapes|regions|objects|annotations?|polygons?'
    rb'|(rectangle|polygon)labels|x_?min|x1)"\s*:\s*[\[{\d]|"file_name"\s*:[^{}]*"(height|id)"|"id"[^{}]*"file_name"',
    re.IGNORECASE,
)
_XML_TAG = re.compile(rb'<(annotations?|bndbox|box|object|polygon)[\s>]', re.IGNORECASE)
_BOX_HEADING = re.compile(
    r'\b(x_?min|x1|xtl|x_?cent(er|re)|b?box\w*|left\W+top|x\W+y\W+w(idth)?|region_shape_attributes|rectanglelabels)\b'
)
_NUMBER = re.compile(r'[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?')
_HEAD_BYTES, _LINES_TRIED = 1 << 16, 4
_MOST_FIELDS = 16  # KITTI's labels have as many; a longer row is a sensor's


def kind_of(root: Path, file: str, beside_image: bool) -> str:
    """The reason that a file is left out. `beside_image` says that some image has its name."""
    dot, suffix = file.rpartition('.')[1:]
    suffix, named = dot + suffix.lower(), bool(_LABEL_WORD.search(file))
    if is_video(file):
        return VIDEO
    if suffix not in (*_JSON, *_TABLES, '.xml'):
        return LABELS if named and suffix in _OPAQUE else _KINDS.get(suffix, OTHER)
    head = head_of(f'{root}/{file}', _HEAD_BYTES)
    if suffix in _TABLES:
        return _kind_of_table(head.decode(errors='replace').lower().splitlines(), named or beside_image)
    if not head:
        return LABELS if named or beside_image else OTHER
    if suffix == '.xml':
        return LABELS if _XML_TAG.search(head) else OTHER
    if not _JSON_KEY.search(head):
        return OTHER
    return PREDICTIONS if SCORE.search(head) and b'"completed_by"' not in head else LABELS


def may_be_damaged_labels(file: str, kind: str) -> bool:
    """Whether a file that cannot be parsed was meant as labels, going by its name or by what is left of it."""
    name = file.rpartition('/')[2].lower()
    named = split_of(name) or _LABEL_WORD.search(name) or name == 'result.json'
    return name.endswith(('.json', '.xml')) and (kind == LABELS or (kind == OTHER and bool(named)))


def require_whole(path: Path) -> None:
    if head_of(path, 64).strip() in (b'', b'{}', b'[]') and path.is_file() and path.stat().st_size < 64:
        raise UserError(f'{path} is empty. Export the labels again, or remove the file.')
    if path.suffix.lower() == '.xml':
        read_xml(path, MOST_XML_MB)
    else:
        read_json(path, msgspec.Raw, 'labels')


def _kind_of_table(lines: list[str], expected: bool) -> str:
    """Labels have a heading of box columns, or rows of a class and at least four numbers.

    Logs of sensors have such rows too. So unless labels are `expected` there, a row must be YOLO's or name an image.
    """
    rows = [fields for line in lines[:_LINES_TRIED] if (fields := re.findall(r'[^\s,;"]+', line))]
    if not rows:
        return OTHER
    heading = not any(map(_NUMBER.fullmatch, rows[0])) and len(rows[0]) >= 3
    if heading and len(rows) > 1 and _BOX_HEADING.search(' '.join(rows[0])) and _NUMBER.search(''.join(rows[1])):
        return PREDICTIONS if {'score', 'conf'} & set(rows[0]) else LABELS
    for fields in rows:
        numbers = [float(field) for field in fields if _NUMBER.fullmatch(field)]
        if len(fields) < 5 or len(numbers) < 4:
            continue
        if fields[0].isdecimal() and len(numbers) == len(fields) and all(0 <= n <= 1 for n in numbers[1:5]):
            if heading or not (expected or 0 < numbers[3] * numbers[4] < 1):
                continue
            return PREDICTIONS if len(numbers) == 6 and 0 < numbers[5] < 1 else LABELS
        has_class = not all('.' in field and _NUMBER.fullmatch(field) for field in (fields[0], fields[-1]))
        if expected and has_class and len(fields) <= _MOST_FIELDS:
            return LABELS
        if not heading and any(field.endswith(IMAGE_SUFFIXES) for field in fields):
            return LABELS
    return OTHER
