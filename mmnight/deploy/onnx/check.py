"""Whether an ONNX file finds what MMDetection's own inference finds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

import numpy as np
import onnx
import torch

from mmnight.datasets.images import Pixels
from mmnight.deploy.detector import Detector, Prediction
from mmnight.deploy.onnx.graph import Graph
from mmnight.deploy.onnx.heads import Boxes, suppress
from mmnight.deploy.onnx.tracing import INPUT
from mmnight.errors import UserError

_PIXELS, _SCORE = 0.1, 1e-3  # the most by which two boxes may differ
_LEAST_MATCHED = 0.98  # rounding can tip a box over a threshold
_GIVING_UP = 'so nothing was written. Export does not follow some setting of this model; `mmnight detect` does.'


@dataclass(frozen=True)
class Agreement:
    boxes: int  # in each image, as many as the side that found more
    matched: int
    pixels: float  # the largest differences among those matched
    score: float


def require_runtime() -> None:
    if find_spec('onnxruntime') is None:
        raise UserError(
            'export checks its file with ONNX Runtime, which is not installed. Run `pip install onnxruntime`, '
            'or, while that has no build for Python 3.15, export from Python 3.14.'
        )


def session_of(model: onnx.ModelProto) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    return onnxruntime.InferenceSession(model.SerializeToString(), options, providers=['CPUExecutionProvider'])


def check(model: onnx.ModelProto, graph: Graph, detector: Detector, images: Sequence[Pixels]) -> Agreement:
    session, boxes, differences = session_of(model), 0, []
    for image in images:
        *columns, resized = session.run(None, {INPUT: image})
        found = Boxes(*map(torch.from_numpy, columns))
        found = found if graph.nms else suppress(found, graph.settings)
        expected = _expected(detector, image, resized.astype(np.uint8))
        boxes += max(len(expected), len(found.scores))
        differences += _match(expected, *(column.numpy() for column in found))
    if boxes == 0:
        raise UserError(
            'The detector finds nothing in the pictures of the check, so the export cannot be checked. '
            'Give some of your own frames with --check-on, or a lower --min-score.'
        )
    if len(differences) < _LEAST_MATCHED * boxes:
        raise UserError(f'ONNX Runtime and PyTorch agree on only {len(differences)} of {boxes} boxes, {_GIVING_UP}')
    return Agreement(boxes, len(differences), *np.max(differences, axis=0).tolist())


def _expected(detector: Detector, image: Pixels, resized: Pixels) -> Prediction:
    """Pixels and boxes are compared apart, since some builds of OpenCV resize to a grey level more or less."""
    own = detector.prepare(image)['inputs'].permute(1, 2, 0).numpy()[: len(resized), : resized.shape[1]]  # unpadded
    if own.shape != resized.shape or np.abs(own.astype(int) - resized).max() > 1:
        raise UserError(f'ONNX Runtime resizes frames differently from the test pipeline, {_GIVING_UP}')
    found = detector(resized)
    scale = np.tile(np.divide(image.shape[1::-1], resized.shape[1::-1]), 2)
    return replace(found, boxes=(found.boxes * scale).astype(np.float32))


def _match(
    expected: Prediction, boxes: np.ndarray, scores: np.ndarray, labels: np.ndarray
) -> list[tuple[float, float]]:
    """The differences in pixels and in score, for each expected box that has a partner of its own."""
    differences, free = [], np.ones(len(scores), bool)
    for box, score, label in zip(expected.boxes, expected.scores, expected.labels, strict=True):
        in_pixels, in_score = np.abs(boxes - box).max(axis=1), np.abs(scores - score)
        partners = np.flatnonzero(free & (labels == label) & (in_pixels <= _PIXELS) & (in_score <= _SCORE))
        if len(partners):
            free[partners[0]] = False
            differences.append((in_pixels[partners[0]], in_score[partners[0]]))
    return differences
