"""One precision setting for the detection step, the contrastive step and scoring, on a CPU or a GPU."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from mmdet.models.dense_heads import DETRHead
from mmdet.models.dense_heads.base_dense_head import BaseDenseHead
from mmdet.models.roi_heads import BaseRoIExtractor, BBoxHead
from mmengine.optim import AmpOptimWrapper, OptimWrapper
from mmengine.registry import OPTIM_WRAPPERS
from mmengine.utils import apply_to
from torch import Tensor, nn

from mmnight.engine.optim.stepping import groups_merged
from mmnight.errors import UserError
from mmnight.upstream.wrapping import wrap_method

_DTYPES = {'fp32': torch.float32, 'bf16': torch.bfloat16, 'fp16': torch.float16}


def default_device() -> str:
    return 'cuda' if torch.cuda.is_available() else 'cpu'


def choose_precision(asked: str) -> str:
    """`auto` is bf16 where the hardware has it; elsewhere fp16 on a GPU and fp32 on a CPU."""
    if asked in _DTYPES:
        return asked
    if asked != 'auto':
        raise UserError(f"There is no precision '{asked}'. Choose from: auto, {', '.join(_DTYPES)}.")
    if default_device() == 'cuda':
        return 'bf16' if torch.cuda.is_bf16_supported(including_emulation=False) else 'fp16'
    return 'bf16' if torch.cpu._is_avx512_bf16_supported() else 'fp32'


def precision_of(wrapper: OptimWrapper) -> str:
    """The precision in which any runner's optimiser wrapper trains."""
    if isinstance(wrapper, AmpOptimWrapper):
        return {None: 'fp16', torch.float16: 'fp16', torch.bfloat16: 'bf16'}.get(wrapper.cast_dtype, 'fp32')
    return getattr(wrapper, 'precision', 'fp32')


def autocast(precision: str) -> torch.autocast:
    enabled = precision != 'fp32'
    return torch.autocast(default_device(), _DTYPES[precision] if enabled else None, enabled)


def keep_boxes_in_fp32(detector: nn.Module) -> None:
    """Leave low precision to the convolutions and linear layers.

    MMDetection builds anchors and boxes in the type of a head's outputs, and bf16 would round a coordinate
    near 1,000 to 4 pixels. Compiled mmcv has no bf16 RoIAlign.
    """
    for module in detector.modules():
        if isinstance(module, BaseDenseHead | BBoxHead):
            module.register_forward_hook(lambda _module, _inputs, outputs: _to_fp32(outputs))
        elif isinstance(module, BaseRoIExtractor):
            module.register_forward_pre_hook(lambda _module, inputs: _to_fp32(inputs))
        elif isinstance(module, DETRHead):  # its last layers give the coordinates themselves
            wrap_method(module, 'forward', _in_fp32)


def _in_fp32(_module: nn.Module, forward: Callable[..., Any], *inputs: Any) -> Any:
    with autocast('fp32'):
        return forward(*_to_fp32(inputs))


def _to_fp32(data: Any) -> Any:
    return apply_to(data, lambda item: isinstance(item, Tensor) and item.is_floating_point(), Tensor.float)


@OPTIM_WRAPPERS.register_module()
class PrecisionOptimWrapper(OptimWrapper):
    """Like `AmpOptimWrapper`, but on a CPU too. Only fp16 scales its loss."""

    def __init__(self, precision: str = 'auto', **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.precision = choose_precision(precision)
        self.scaler = torch.GradScaler(default_device(), enabled=self.precision == 'fp16')

    def split_iterations(self, parts: int) -> None:
        """From now on, each iteration brings its batch in so many parts."""
        self._accumulative_counts *= parts
        self._inner_count *= parts
        self._max_counts *= parts
        self._remainder_counts *= parts

    @contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        with super().optim_context(model), autocast(self.precision):
            yield

    def backward(self, loss: Tensor, **kwargs: Any) -> None:
        super().backward(self.scaler.scale(loss), **kwargs)

    def step(self, **kwargs: Any) -> None:
        if self.clip_grad_kwargs:
            self.scaler.unscale_(self.optimizer)
            self._clip_grad()
        with groups_merged(self.optimizer):
            self.scaler.step(self.optimizer, **kwargs)
        self.scaler.update()

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), 'scaler': self.scaler.state_dict()}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        state_dict = dict(state_dict)
        if scaler := state_dict.pop('scaler'):
            self.scaler.load_state_dict(scaler)
        super().load_state_dict(state_dict)
