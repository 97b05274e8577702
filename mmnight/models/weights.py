"""Reading weights safely, and loading them strictly."""

import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from mmnight.errors import UserError
from mmnight.upstream.pickles import allow_stock_checkpoints


def read_checkpoint(path: str | Path) -> dict[str, Any]:
    """A checkpoint with its weights under `state_dict`. Only tensors and plain data are ever unpickled."""
    path = Path(path).expanduser()
    if not path.is_file():
        hint = f' Did you mean {path / "model.pth"}?' if (path / 'model.pth').is_file() else ''
        raise UserError(f'There is no checkpoint file at {path}.{hint}')
    allow_stock_checkpoints()
    try:
        if path.suffix == '.safetensors':
            content = safetensors.torch.load_file(path)
        else:
            content = torch.load(path, map_location='cpu', weights_only=True)
    except pickle.UnpicklingError:
        raise UserError(
            f'{path} is not a checkpoint of tensors and plain data, and loading anything else could run code. '
            'If you trust it, save its state_dict alone and use that.'
        ) from None
    except Exception as error:  # torch reports a damaged file with many different types
        raise UserError(f'{path} is damaged or cut short ({type(error).__name__}). Copy it again.') from None
    weights: Any = content.get('state_dict', content) if isinstance(content, dict) else None
    if (
        not isinstance(weights, dict)
        or not weights
        or not all(isinstance(name, str) and isinstance(tensor, Tensor) for name, tensor in weights.items())
    ):
        raise UserError(f'{path} holds no state_dict.')
    weights = {name.removeprefix('module.'): tensor for name, tensor in weights.items()}
    _require_usable_values(weights, path)
    return {**(content if 'state_dict' in content else {}), 'state_dict': weights}


def _require_usable_values(weights: Mapping[str, Tensor], path: Path) -> None:
    """One NaN spreads to every score, and the detector then finds nothing, with no error."""
    faults = [f'{name} holds NaN or infinity' for name, tensor in weights.items() if not tensor.isfinite().all()]
    variances = (name for name in weights if name.endswith('running_var'))
    faults += [f'{name} holds a negative variance' for name in variances if (weights[name] < 0).any()]
    if faults:
        more = f', and {len(faults) - 1} more of its {len(weights)} tensors are broken' if len(faults) > 1 else ''
        raise UserError(
            f'{path} has broken weights: {faults[0]}{more}. Its training diverged, or the file is damaged. '
            'Use an earlier checkpoint.'
        )


def require_fit(module: nn.Module, weights: Mapping[str, Tensor], origin: str, spare: bool = False) -> None:
    """Refuse weights that lack a tensor, have it in another shape or, unless `spare`, have more."""
    needed = {name: t.shape for name, t in module.state_dict().items() if not name.endswith('num_batches_tracked')}
    faults = [f'{name} is missing' for name in needed if name not in weights]
    for name, tensor in weights.items():
        if name in needed and tensor.shape != needed[name]:
            faults.append(f'{name} is {tuple(tensor.shape)} where the model has {tuple(needed[name])}')
        elif name not in needed and not spare and not name.endswith('num_batches_tracked'):
            faults.append(f'{name} is not in the model')
    if faults:
        more = f', and {len(faults) - 3} more' if len(faults) > 3 else ''
        raise UserError(
            f'{origin} does not fit this model: {"; ".join(faults[:3])}{more}. '
            'Use the detector, --preset and classes that it was trained with.'
        )


def load_weights(module: nn.Module, weights: Mapping[str, Tensor], origin: str, spare: bool = False) -> None:
    require_fit(module, weights, origin, spare)
    module.load_state_dict(weights, strict=False)
