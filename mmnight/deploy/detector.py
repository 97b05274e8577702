"""From pixels to boxes, exactly as `mmnight test` gets them."""

import itertools
import os
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmdet.structures import DetDataSample
from numpy.typing import NDArray
from torch import Tensor, nn

from mmnight.datasets.images import Pixels, read_image, stretch_to_8_bits
from mmnight.deploy.trained import Trained, router_for
from mmnight.engine.machine import tune_process
from mmnight.engine.placing import placed
from mmnight.engine.precision import autocast, choose_precision
from mmnight.errors import UserError
from mmnight.evaluation.detections import to_xywh
from mmnight.methods.routing import Steady
from mmnight.models.encoder import take_out_early_layers
from mmnight.models.fast.folding import fold_norms_for_good
from mmnight.visualization.drawing import LEAST_SCORE_DRAWN, draw_detections

Image = str | Path | np.ndarray


@dataclass(frozen=True)
class Prediction:
    """One image's N detections, best first. Boxes are x1, y1, x2, y2 in its own pixels."""

    boxes: NDArray[np.float32]  # (N, 4)
    scores: NDArray[np.float32]  # (N,)
    labels: NDArray[np.int64]  # (N,) into classes
    classes: tuple[str, ...]
    domain: str | None = None  # the one that was given, or that routing chose

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def names(self) -> list[str]:
        return [self.classes[label] for label in self.labels]

    def draw(self, image: Image, min_score: float = LEAST_SCORE_DRAWN) -> Pixels:
        """A copy of the image with its boxes."""
        return draw_detections(_pixels(image), to_xywh(self.boxes), self.labels, self.scores, self.classes, min_score)


class Detector:
    """A trained detector. An image is a path, or uint8 BGR pixels of shape (H, W, 3), as `cv2.imread` gives.

    A 16-bit array, or a thermal camera's (H, W) floats, is stretched to 8 bits as its file would be.

        found = Detector('model.pth')('frame.jpg')
        print(found.names, found.boxes, found.scores)

    Args:
        domain: Whose detector to use, if the checkpoint has several. By default each image is routed to one.
        precision: `auto`, `fp32`, `bf16` or `fp16`.
        min_score: By default the threshold that the model was scored with.
        batch_size: By default the one that it was scored with.
    """

    def __init__(
        self,
        checkpoint: str | Path,
        *,
        domain: str | None = None,
        precision: str = 'auto',
        min_score: float | None = None,
        batch_size: int | None = None,
    ) -> None:
        if batch_size is not None and batch_size < 1:
            raise UserError(f'--batch-size must be 1 or more, not {batch_size}.')
        self.precision = choose_precision(precision)
        tune_process()
        detectors = Trained.open(checkpoint, domain, min_score)
        first, self._models = detectors[0], {trained.domain: placed(trained.model) for trained in detectors}
        self._router = router_for(detectors, checkpoint) if len(detectors) > 1 else None
        for model in self._models.values():
            fold_norms_for_good(model)
        self._early_layers: nn.Module = nn.Identity()
        if self._router and not self._router.thumbnails:  # every domain has the same, so they run once, before routing
            for model in self._models.values():
                self._early_layers = take_out_early_layers(model)
        self.domain = None if self._router else first.domain
        self.domains = {trained.domain: trained.classes for trained in detectors}
        self.classes = None if self._router else first.classes  # each routed prediction has its own
        self.batch_size = batch_size or first.batch_size
        self._pipeline, self._preprocessor, self._min_score = first.pipeline, first.model.data_preprocessor, min_score

    def __call__(self, image: Image) -> Prediction:
        return self._predict([self.prepare(image)], Steady(1))[0]

    def stream(self, images: Iterable[Image], patience: int = 1) -> Iterator[Prediction]:
        """Each image's prediction, in order. It holds two batches at a time, so `images` may be endless.

        For a video, give about a second's frames as `patience`: routing needs so many to change the domain.
        """
        return (prediction for _, prediction in self.stream_keyed(((None, image) for image in images), patience))

    def stream_keyed[Key](
        self, images: Iterable[tuple[Key, Image]], patience: int = 1
    ) -> Generator[tuple[Key, Prediction], None, None]:
        """The same for (key, image) pairs. A thread reads the next batch while the model works on this one."""
        prepared, steady = ((key, self.prepare(image)) for key, image in images), Steady[str](patience)

        def next_batch() -> list[tuple[Key, dict[str, Any]]]:
            return list(itertools.islice(prepared, self.batch_size))

        with ThreadPoolExecutor(1) as reader:
            coming = reader.submit(next_batch)
            while batch := coming.result():
                coming = reader.submit(next_batch)
                # Padding changes detections, so only images of one shape go through together.
                for _, alike in itertools.groupby(batch, key=lambda item: item[1]['inputs'].shape):
                    keys, samples = zip(*alike, strict=True)
                    yield from zip(keys, self._predict(samples, steady), strict=True)

    def prepare(self, image: Image) -> dict[str, Any]:
        """What the test pipeline makes of an image: MMDetection's `inputs` and `data_samples`."""
        pixels = _pixels(image)
        return self._pipeline(dict(img=pixels, img_shape=pixels.shape[:2], ori_shape=pixels.shape[:2]))

    @torch.no_grad()
    def _predict(self, samples: Sequence[dict[str, Any]], steady: Steady[str]) -> list[Prediction]:
        pixels, metas = ([sample[key] for sample in samples] for key in ('inputs', 'data_samples'))
        with autocast(self.precision):
            batch = self._preprocessor(dict(inputs=pixels, data_samples=metas))
            inputs = self._early_layers(batch['inputs'])
        domains = (
            map(steady.follow, self._router.choose(pixels, inputs)) if self._router else [self.domain] * len(metas)
        )
        found: list[Prediction] = []
        for domain, run in itertools.groupby(domains):
            own = slice(len(found), len(found) + len(list(run)))
            found += self._predict_in(domain, inputs[own], batch['data_samples'][own])
        return found

    def _predict_in(self, domain: str | None, inputs: Tensor, samples: list[DetDataSample]) -> list[Prediction]:
        for sample in samples if domain is not None else ():
            sample.set_metainfo(dict(domain=domain))
        with autocast(self.precision):
            found = [output.pred_instances for output in self._models[domain](inputs, samples, mode='predict')]
        if self._min_score:  # FCOS lowers its scores after its own threshold
            found = [each[each.scores > self._min_score] for each in found]
        found = [each.cpu().numpy() for each in found]
        return [Prediction(each.bboxes, each.scores, each.labels, self.domains[domain], domain) for each in found]


def _pixels(image: Image) -> Pixels:
    if isinstance(image, str | os.PathLike):
        return read_image(str(Path(image).expanduser()))
    if not isinstance(image, np.ndarray):
        raise UserError(f'An image is a path or an array, not a {type(image).__name__}. For several, use stream().')
    thermal = image.ndim == 2 and image.itemsize > 1
    if image.size and (thermal or (image.dtype == np.uint16 and image.shape[2:] in ((1,), (3,)))):
        return stretch_to_8_bits(image)
    if image.dtype != np.uint8 or image.shape[2:] != (3,) or not image.size:
        raise UserError(f'An image must be uint8 BGR of shape (H, W, 3), not {image.dtype} of shape {image.shape}.')
    return image
