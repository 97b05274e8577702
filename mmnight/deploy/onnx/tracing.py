"""From the graph to an ONNX model."""

import copy
import io
import json
import warnings
from typing import Any

import onnx
import torch
from torch import nn

from mmnight import __version__
from mmnight.datasets.images import Pixels
from mmnight.deploy.onnx.graph import Graph
from mmnight.deploy.trained import Trained

OPSET = 17
INPUT, OUTPUTS = 'image', ('boxes', 'scores', 'labels')


def to_onnx(graph: Graph, trained: Trained, example: Pixels, fixed_shape: bool) -> onnx.ModelProto:
    """With `fixed_shape`, the file takes only images of the example's size."""
    axes = {name: {0: 'count'} for name in OUTPUTS if graph.nms or graph.roi_head or not fixed_shape}
    metadata = dict(
        classes=trained.classes,
        domain=trained.domain,
        resize=(graph.pipeline.long_side, graph.pipeline.short_side),
        nms=graph.nms,
        min_score=graph.settings.score_thr,
        nms_iou=graph.settings.nms.iou_threshold,
        max_boxes=graph.settings.max_per_img,
    )
    axes |= {} if fixed_shape else {'resized': {0: 'rows', 1: 'columns'}}
    return trace(graph, example, fixed_shape, [*OUTPUTS, 'resized'], axes, metadata)


def trace(
    graph: nn.Module,
    example: Pixels,
    fixed_shape: bool,
    outputs: list[str],
    axes: dict[str, Any],
    metadata: dict[str, Any],
) -> onnx.ModelProto:
    """`axes` are those of the outputs that vary."""
    traced = io.BytesIO()
    # The tracer warns of every assertion on a shape. What it really got wrong, the check finds.
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter('ignore')
        torch.onnx.register_custom_op_symbolic('aten::logaddexp', _logaddexp, OPSET)
        torch.onnx.export(
            graph,
            (torch.from_numpy(example),),
            traced,  # type: ignore[arg-type]
            input_names=[INPUT],
            output_names=outputs,
            dynamic_axes=axes | ({} if fixed_shape else {INPUT: {0: 'height', 1: 'width'}}),
            opset_version=OPSET,
            dynamo=False,  # traces in a second or two, and needs no further package
        )
    model = onnx.load_from_string(traced.getvalue())
    metadata = dict(metadata, colour_order='BGR', mmnight_version=__version__)
    onnx.helper.set_model_props(model, {key: json.dumps(value) for key, value in metadata.items()})
    return model


def to_bytes(model: onnx.ModelProto) -> bytes:
    """The file. It lacks the resized frame, which only the check needs."""
    shipped = copy.deepcopy(model)
    del shipped.graph.output[len(OUTPUTS) :]
    return shipped.SerializeToString()


def _logaddexp(builder: Any, a: Any, b: Any) -> Any:
    """YOLOF's implicit objectness needs it, and ONNX lacks it: max(a, b) + softplus(min(a, b) - max(a, b))."""
    low, high = builder.op('Min', a, b), builder.op('Max', a, b)
    return builder.op('Add', high, builder.op('Softplus', builder.op('Sub', low, high)))
