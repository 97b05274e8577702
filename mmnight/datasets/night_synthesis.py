"""The pipeline step that turns day into night, and which classes shine in it."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from mmcv.transforms import BaseTransform
from mmcv.transforms.utils import cache_randomness
from mmdet.structures.bbox import get_box_tensor
from mmengine.registry import TRANSFORMS

from mmnight.datasets.images import Pixels
from mmnight.datasets.names import class_key, class_tuple
from mmnight.datasets.transforms import raw_pixels
from mmnight.errors import UserError, suggestion
from mmnight.methods.night import nightfall

_DARK_SKY = 75  # a grey level; in BDD100K's validation set, 95% of nights are below it and 98% of days above

# A class's last word says what it is: a 'bus stop sign' is a sign, and a 'street light' is none of these.
_USUAL_NAMES = dict(
    vehicles=r'(.* )?(auto|automobile|bus|car|lorry|minibus|minivan|pickup|sedan|suv|taxi|truck|van|vehicle)(e?s)?',
    signals=r'(.* )?((traffic|stop|red|amber|yellow|green) ?light|signal)s?',
    signs=r'(.* )?(traffic|road)?signs?',
)


def shining_classes(classes: Sequence[str], given: Mapping[str, Sequence[str] | None]) -> dict[str, list[str]]:
    """The `vehicles`, `signals` and `signs` among the classes. A kind that is not given goes by its usual names."""
    spelt = {class_key(name): name for name in classes}
    chosen: dict[str, list[str]] = {}
    for kind, names in given.items():
        if names is not None:
            names = [names] if isinstance(names, str) else names
            if unknown := [name for name in names if class_key(name) not in spelt]:
                hint = suggestion(unknown[0], classes) or f' The classes are: {", ".join(classes)}.'
                raise UserError(f"NightSynthesis has '{unknown[0]}' among its {kind}, and it is no class.{hint}")
            chosen[kind] = [spelt[class_key(name)] for name in names]
    free = [name for name in classes if not any(name in names for names in chosen.values())]
    return {
        kind: chosen.get(kind, [name for name in free if re.fullmatch(usual, _words(name))])
        for kind, usual in _USUAL_NAMES.items()
    }


def is_dark(image: Pixels) -> bool:
    """Judged by the upper half, since headlamps light the road."""
    return bool(image[: (len(image) + 1) // 2 : 4, ::4].mean() < _DARK_SKY)


def _words(name: str) -> str:
    return class_key(re.sub(r'[\W\d]|(?<=[a-z])(?=[A-Z])', ' ', name))


@TRANSFORMS.register_module()
class NightSynthesis(BaseTransform):
    """Turns `results['img']` into night, with lamps on its `gt_bboxes`. It needs no night image.

    An image that is dark already is left as it is.

    Args:
        classes: The data set's, in the order of their labels.
        prob: The share of images that are changed.
        vehicles: The classes that get headlamps or tail lamps. By default, those with a vehicle's usual name.
        signals: The same for those that glow.
        signs: The same for those that reflect.
        domains: If given, only samples of these domains are changed. A run fills this in.
        always: Change dark images too, and have a run do so whatever its target looks like.
    """

    def __init__(
        self,
        classes: Sequence[str],
        prob: float = 0.5,
        vehicles: Sequence[str] | None = None,
        signals: Sequence[str] | None = None,
        signs: Sequence[str] | None = None,
        domains: Sequence[str] | None = None,
        always: bool = False,
    ) -> None:
        if not 0 <= prob <= 1:
            raise UserError(f'prob must be from 0 to 1, not {prob}.')
        self.classes, self.prob = class_tuple(classes), prob
        self.domains, self.always = domains, always
        self.shining = shining_classes(self.classes, dict(vehicles=vehicles, signals=signals, signs=signs))

    @cache_randomness
    def _draw(self) -> int | None:
        return np.random.randint(2**31) if np.random.random() < self.prob else None

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        if 'gt_bboxes' not in results:
            raise UserError('NightSynthesis needs the boxes. Put it after LoadAnnotations.')
        pixels = raw_pixels(results['img'], 'NightSynthesis')
        if (seed := self._draw()) is not None and (self.always or self._is_day(pixels, results.get('domain'))):
            boxes = results['gt_bboxes']
            boxes = np.asarray(boxes if isinstance(boxes, np.ndarray) else get_box_tensor(boxes)).reshape(-1, 4)
            labels = np.where(results.get('gt_ignore_flags', False), -1, results['gt_bboxes_labels'])
            kinds = {
                kind: boxes[np.isin(labels, [*map(self.classes.index, names)])] for kind, names in self.shining.items()
            }
            results['img'] = nightfall(np.random.default_rng(seed), pixels, **kinds).astype(
                results['img'].dtype, copy=False
            )
        return results

    def _is_day(self, pixels: Pixels, domain: str | None) -> bool:
        return (self.domains is None or domain in self.domains) and not is_dark(pixels)

    def __repr__(self) -> str:
        if self.domains is not None and not self.domains:
            return 'NightSynthesis is off: it needs a dark target and a source by day. synthesis.always=True forces it.'
        kinds = '; '.join(f'{kind}: {", ".join(names) or "none"}' for kind, names in self.shining.items())
        return f'NightSynthesis on {self.prob:.0%} of images ({kinds})'
