"""Making a built detector ready to run on this machine."""

from typing import Any

import torch
from torch import nn

from mmnight.engine.precision import default_device, keep_boxes_in_fp32
from mmnight.models.fast.swap import swap_in_fast_parts
from mmnight.models.ignore_regions import mask_ignore_regions


def placed(detector: nn.Module) -> Any:
    """On the device, in channels-last order, with its fast parts, its boxes in fp32, and no loss in ignore regions."""
    swap_in_fast_parts(detector)
    mask_ignore_regions(detector)
    keep_boxes_in_fp32(detector)
    return nn.Module.to(detector.to(default_device()), memory_format=torch.channels_last)
