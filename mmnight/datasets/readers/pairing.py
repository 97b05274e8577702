"""Pairing the names in labels with image files, whose names tools and systems spell differently."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from urllib.parse import unquote

from mmnight.datasets.names import ImageIndex, image_key, undecorated
from mmnight.datasets.readers.base import folder_of

_ELSEWHERE = re.compile(r'/|\.\./|\w+:/')  # an absolute path, a URL, or a path that leaves the export
_Key = Callable[[str], str]


class Pairing:
    """Each method pairs some of the names that are still `lost` with images that are still free.

    A pair is made only if neither has another partner. Call the stricter methods first.
    """

    def __init__(self, names: Sequence[str], found: Mapping[str, str]) -> None:
        self.names, self.found = names, dict(found)

    def lost(self) -> list[str]:
        return [name for name in self.names if name not in self.found]

    def by_path(self, names: Sequence[str], images: Sequence[str]) -> None:
        """One path ends with the other. A name that fits several images is an error."""
        if names and len(folders := set(map(folder_of, free := self._free(images)))) == 1:  # the usual case, at speed
            prefix, known = f'{folders.pop()}/'.lstrip('/'), set(free)
            self.found |= {name: prefix + name for name in names if prefix + name in known}
        if (names := [name for name in names if name not in self.found]) and (free := self._free(images)):
            index = ImageIndex(free, lambda path: path.strip().lower().replace('\\', '/').removeprefix('./'))
            self._accept({name: free[place] for name in names if (place := index.find(name)) is not None})

    def by_spelling(self, names: Sequence[str], images: Sequence[str]) -> None:
        """The same, but for the suffix, percent-encoding, accents' form, or a tool's hash.

        Once some images are found, only their folders count: `masks/a.png` is no stand-in for `images/a.jpg`.
        """
        if any(name not in self.found for name in names):
            folders = set(map(folder_of, [*self.found.values(), *names]))
            self._pair(names, [image for image in images if not self.found or folder_of(image) in folders], _plain)

    def by_base_name(self, names: Sequence[str], images: Sequence[str]) -> None:
        """The same, whatever the folders. It is only for paths of a kind of which none led to an image."""
        if names:
            trusted = {bool(_ELSEWHERE.match(name)) for name in self.found}
            names = [name for name in names if bool(_ELSEWHERE.match(name)) not in trusted]
            self._pair(names, images, lambda path: _plain(path).rpartition('/')[2])

    def _pair(self, names: Sequence[str], images: Sequence[str], key: _Key) -> None:
        """A hash is taken off one side only, since two names that differ only in their hashes are two images."""

        def bare(path: str) -> str:
            return undecorated(key(path))

        for name_key, image_key_ in ((key, key), (bare, key), (key, bare)):
            if (names := [name for name in names if name not in self.found]) and (free := self._free(images)):
                index = ImageIndex(free, image_key_)
                places = ((name, index.find_unique(name_key(name))) for name in names)
                self._accept({name: free[place] for name, place in places if place is not None})

    def _free(self, images: Iterable[str]) -> list[str]:
        taken = set(self.found.values())
        return [image for image in images if image not in taken]

    def _accept(self, pairs: Mapping[str, str]) -> None:
        claims = Counter(pairs.values())
        self.found |= {name: image for name, image in pairs.items() if claims[image] == 1}


def pair_keys(names: Sequence[str], images: Sequence[str]) -> dict[str, str]:
    """The image of each name that has one, where both are `image_key`s and should be equal."""
    known = set(images)
    pairing = Pairing(names, {name: name for name in names if name in known})
    pairing.by_spelling(pairing.lost(), images)
    pairing.by_base_name(pairing.lost(), images)
    return pairing.found


def _plain(path: str) -> str:
    """'/data/local-files/?d=V%C3%A9lo%201.png' gives '/data/local-files/vélo_1', as an upload would be named."""
    path = unquote(path.replace('/?d=', '/'))
    return image_key(unicodedata.normalize('NFC', path.partition('?')[0] if '://' in path else path)).replace(' ', '_')
