"""Matching the names of classes and images, as different tools and systems spell them."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

from mmnight.datasets.files import is_image
from mmnight.errors import UserError

_AMBIGUOUS = -1
_ROBOFLOW_SUFFIX = re.compile(r'_[a-z]+\.rf\.\w+$')
_STUDIO_PREFIX = re.compile(r'^[0-9a-f]{8}(__[0-9a-f]{8}-|__|-)')  # of an upload, a download, or both
_RENAMED_IN_2020 = {'pedestrian': 'person', 'bicycle': 'bike', 'motorcycle': 'motor'}


@lru_cache(maxsize=4096)
def class_key(name: str) -> str:
    """'Traffic_Light ' and 'traffic light' are one class."""
    return ' '.join(unicodedata.normalize('NFC', name).lower().replace('_', ' ').split())


def class_tuple(classes: str | Iterable[str]) -> tuple[str, ...]:
    """A config's classes. `('uav')`, with no comma, is one class and not three letters."""
    return (classes,) if isinstance(classes, str) else tuple(classes)


def name_in_2018(name: str) -> str:
    """BDD100K renamed three classes in 2020. This is any class's key, with those under their first names."""
    return _RENAMED_IN_2020.get(key := class_key(name), key)


def match_classes(found: Iterable[str], wanted: Iterable[str]) -> dict[str, str]:
    """Pair each found class with the wanted one of its name or, if both are left over, of its other BDD100K name."""
    matches: dict[str, str] = {}
    found, wanted = list(found), list(wanted)
    for key in (class_key, name_in_2018):
        free = {key(name): name for name in wanted if name not in matches.values()}
        matches |= {name: free[key(name)] for name in found if name not in matches and key(name) in free}
    return matches


def image_key(name: str) -> str:
    """A path without its case, its suffix or its system's slashes: './val\\\\B1c8.JPG' gives 'val/b1c8'."""
    name = name.strip().lower().replace('\\', '/').removeprefix('./')
    return name.rpartition('.')[0] if is_image(name) else name


def frame_key(name: str) -> str:
    """The same without folders, for a data set whose file names never repeat."""
    return image_key(name).rpartition('/')[2]


def undecorated(key: str) -> str:
    """An `image_key` without the hash that Label Studio puts before a file's name, or Roboflow after it."""
    folder, slash, name = key.rpartition('/')
    return folder + slash + _STUDIO_PREFIX.sub('', _ROBOFLOW_SUFFIX.sub('', name))


class ImageIndex:
    """Finds an image among `names` by a name that has more or fewer leading folders, or another suffix.

    With another `key`, names are compared by that.
    """

    def __init__(self, names: Iterable[str], key: Callable[[str], str] = image_key) -> None:
        self._names, self._key = list(names), key
        self._exact = {name: place for place, name in enumerate(self._names)}
        self._whole: dict[str, int] = {}
        self._endings: dict[str, int] = {}
        for place, name in enumerate(self._names):
            whole, *endings = _endings(key(name))
            self._whole[whole] = _AMBIGUOUS if whole in self._whole else place
            for ending in endings:
                self._endings[ending] = _AMBIGUOUS if ending in self._endings else place

    def find(self, name: str) -> int | None:
        """The place of the one name that is this one, ends with it, or is an ending of it. Several are an error."""
        place = self._exact[name] if name in self._exact else self._place(self._key(name))
        if place == _AMBIGUOUS:
            first, second, *_ = (other for other in self._names if frame_key(other) == frame_key(name))
            raise UserError(f"The name '{name}' fits several images, such as {first} and {second}.")
        return place

    def find_unique(self, key: str) -> int | None:
        """The same for a name's key, but several are as good as none."""
        return None if (place := self._place(key)) == _AMBIGUOUS else place

    def _place(self, key: str) -> int | None:
        if (place := self._whole.get(key, self._endings.get(key))) is not None:
            return place
        return next((self._whole[ending] for ending in _endings(key) if ending in self._whole), None)


def find_renamed(renamed: Iterable[str], names: Sequence[str]) -> list[int | None]:
    """The place among `names` of each image that has been through a labelling tool."""

    def letters(name: str) -> str:
        return re.sub(r'[\W_]', '', _ROBOFLOW_SUFFIX.sub('', frame_key(name)))

    index, places = ImageIndex(names), {letters(name): place for place, name in enumerate(names)}
    found = (
        (index.find(name), places.get(letters(name)), places.get(letters(_STUDIO_PREFIX.sub('', frame_key(name)))))
        for name in renamed
    )
    return [next((place for place in own if place is not None), None) for own in found]


def _endings(key: str) -> list[str]:
    endings = [key]
    while '/' in key:
        endings.append(key := key.partition('/')[2])
    return endings
