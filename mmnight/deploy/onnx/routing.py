"""The router as a file of its own, from a frame's pixels to a score for each domain."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from mmnight.datasets.images import Pixels
from mmnight.deploy.onnx.check import session_of
from mmnight.deploy.onnx.preprocessing import Pipeline, network_input
from mmnight.deploy.onnx.tracing import INPUT, trace
from mmnight.deploy.trained import Trained
from mmnight.errors import UserError
from mmnight.models.encoder import early_layers
from mmnight.models.router import Router

_TOLERANCE = 0.01  # of the range of an image's scores, or of 1


class _Graph(nn.Module):
    def __init__(self, router: Router, trained: Trained) -> None:
        super().__init__()
        self.router, self.pipeline = router, Pipeline(trained.pipeline)
        self.layers, self.preprocessor = early_layers(trained.model), trained.model.data_preprocessor
        self.eval()

    def forward(self, image: Tensor) -> Tensor:
        pixels = self.pipeline.pad(self.pipeline.resize(image))
        return self.router([pixels.permute(2, 0, 1)], self.layers(network_input(self.preprocessor, pixels)))[0]


@torch.no_grad()
def router_to_onnx(router: Router, trained: Trained, images: Sequence[Pixels], fixed_shape: bool) -> bytes:
    """The file, once ONNX Runtime has been seen to agree with PyTorch on the images."""
    graph = _Graph(router, trained)
    model = trace(graph, images[0], fixed_shape, ['scores'], {}, dict(domains=router.domains))
    session = session_of(model)
    for image in images:
        (found,), expected = session.run(None, {INPUT: image}), graph(torch.from_numpy(image)).numpy()
        if not np.abs(found - expected).max() <= _TOLERANCE * max(1, np.ptp(expected)):
            raise UserError("ONNX Runtime and PyTorch disagree on the router's scores, so nothing was written.")
    return model.SerializeToString()
