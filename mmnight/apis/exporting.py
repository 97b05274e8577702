"""`mmnight export`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mmnight.datasets.images import Pixels, read_image, resize
from mmnight.datasets.scenes import draw_scene
from mmnight.deploy.detector import Detector
from mmnight.deploy.onnx.check import Agreement, check, require_runtime
from mmnight.deploy.onnx.graph import Graph
from mmnight.deploy.onnx.routing import router_to_onnx
from mmnight.deploy.onnx.tracing import to_bytes, to_onnx
from mmnight.deploy.trained import Trained, router_for
from mmnight.errors import UserError
from mmnight.storage import new_file, write_bytes

_SCENE_SIZES = ((1280, 720), (640, 480), (448, 256), (375, 500))  # several, since a trace can freeze a size
_SHORTEST_SIDE = 32


@dataclass(frozen=True)
class Exported:
    path: Path
    agreement: Agreement | None  # None for a router, which has no boxes


def export(
    checkpoint: str | Path,
    out: str | Path,
    *,
    domain: str | None = None,
    router: bool = False,
    shape: tuple[int, int] | None = None,
    nms: bool = True,
    min_score: float | None = None,
    check_on: Sequence[str | Path] = (),
) -> Exported:
    """Write one domain's detector as ONNX, once ONNX Runtime has been seen to agree with PyTorch.

    Args:
        router: Write what chooses between the checkpoint's domains, in place of a detector.
        shape: The width and height of the only frames that it takes. By default it takes any.
        nms: False returns the boxes before the threshold and the last NMS.
        min_score: By default the threshold that the model was scored with.
        check_on: The images of the check. By default, drawn scenes.
    """
    require_runtime()
    path = new_file(out, '.onnx')
    if shape is not None and min(shape) < _SHORTEST_SIDE:
        raise UserError(f'--shape needs sides of {_SHORTEST_SIDE} pixels or more, not {shape[0]}x{shape[1]}.')
    images = [_frame(Path(image).expanduser(), shape) for image in check_on] or _scenes(shape)
    trained, *others = detectors = Trained.open(checkpoint, domain, min_score)
    if router:
        if not others:
            raise UserError('--router needs a checkpoint with several domains, and no --domain.')
        write_bytes(path, router_to_onnx(router_for(detectors, checkpoint), trained, images, shape is not None))
        return Exported(path, None)
    if others:
        names = ', '.join(str(each.domain) for each in detectors)
        raise UserError(f'{checkpoint} has a detector for each of {names}. Choose one with --domain, or give --router.')
    graph = Graph(trained, nms)
    model = to_onnx(graph, trained, images[0], fixed_shape=shape is not None)
    agreement = check(model, graph, Detector(checkpoint, domain=domain, precision='fp32', min_score=min_score), images)
    write_bytes(path, to_bytes(model))
    return Exported(path, agreement)


def _frame(path: Path, shape: tuple[int, int] | None) -> Pixels:
    if path.is_dir():
        raise UserError(f'--check-on takes a few image files, and {path} is a folder.')
    image = read_image(str(path))
    height, width = image.shape[:2]
    if shape is not None and (width, height) != tuple(shape):
        raise UserError(f'{path} is {width}x{height}, which a file of --shape {shape[0]}x{shape[1]} would refuse.')
    return image


def _scenes(shape: tuple[int, int] | None) -> list[Pixels]:
    rng = np.random.default_rng(0)
    scenes = [draw_scene(rng, number % 2 == 1, *size)[0] for number, size in enumerate(_SCENE_SIZES)]
    return scenes if shape is None else [resize(scene, *shape) for scene in scenes]
