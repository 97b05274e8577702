"""Matching the names of classes and images, as different tools and systems spell them."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from mmnight.datasets.files import is_image
from mmnight.errors import UserError

_AMBIGUOUS = -1
_ROBOFLOW_SUFFIX, _STUDIO_PREFIX = re.compile(r'_[a-z]+\.rf\.\w+$'), re.compile(r'^[0-9a-f]{8}-')  # Label Studio's
_RENAMED_IN_2020 = {'pedestrian': 'person', 'bicycle': 'bike', 'motorcycle': 'motor'}


@lru_cache(maxsize=4096)
def class_key(name: str) -> str:
    """'Traffic_Light ' and 'traffic light' are one class."""
    return ' '.join(name.lower().replace('_', ' ').split())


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


class ImageIndex:
    """Finds an image among `names` by a name that has more or fewer leading folders, or another suffix."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = list(names)
        self._exact = {name: place for place, name in enumerate(self._names)}
        self._whole: dict[str, int] = {}
        self._endings: dict[str, int] = {}
        for place, name in enumerate(self._names):
            whole, *endings = _endings(image_key(name))
            self._whole[whole] = _AMBIGUOUS if whole in self._whole else place
            for ending in endings:
                self._endings[ending] = _AMBIGUOUS if ending in self._endings else place

    def find(self, name: str) -> int | None:
        """The place of the one name that is this one, ends with it, or is an ending of it."""
        if name in self._exact:
            return self._exact[name]
        whole, *endings = _endings(image_key(name))
        places = [self._whole.get(whole), self._endings.get(whole), *map(self._whole.get, endings)]
        place = next((place for place in places if place is not None), None)
        if place == _AMBIGUOUS:
            first, second, *_ = (other for other in self._names if frame_key(other) == frame_key(name))
            raise UserError(f"The name '{name}' fits several images, such as {first} and {second}.")
        return place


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
    parts = key.split('/')
    return ['/'.join(parts[start:]) for start in range(len(parts))]
