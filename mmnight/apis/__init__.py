"""Each command as one typed function. Each is imported on first use, so `score` and `inspect` never load torch."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mmnight.apis.demonstration import demo
    from mmnight.apis.detection import Detector, detect
    from mmnight.apis.exporting import export
    from mmnight.apis.inspection import inspect
    from mmnight.apis.listing import configs
    from mmnight.apis.previewing import preview
    from mmnight.apis.reporting import report
    from mmnight.apis.reproducing import reproduce
    from mmnight.apis.sampling import sample
    from mmnight.apis.scoring import score
    from mmnight.apis.testing import test
    from mmnight.apis.training import train

__all__ = [
    'Detector',
    'configs',
    'demo',
    'detect',
    'export',
    'inspect',
    'preview',
    'report',
    'reproduce',
    'sample',
    'score',
    'test',
    'train',
]
_MODULES = dict(
    Detector='detection',
    configs='listing',
    demo='demonstration',
    detect='detection',
    export='exporting',
    inspect='inspection',
    preview='previewing',
    report='reporting',
    reproduce='reproducing',
    sample='sampling',
    score='scoring',
    test='testing',
    train='training',
)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
    return getattr(importlib.import_module(f'{__name__}.{_MODULES[name]}'), name)
