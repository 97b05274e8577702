"""What we do about faults in MMEngine, mmcv and MMDetection, each with its reason.

This module imports none of them, so that it can run before any of them does.
"""

import sys
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from pathlib import Path


class _OpsFinder:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != 'mmcv._ext':
            return None
        return spec_from_file_location(name, Path(__file__).with_name('mmcv_ops.py'))


def supply_mmcv_ops() -> None:
    """Let `import mmcv._ext` succeed on mmcv-lite, since `mmdet.models` cannot be imported without it.

    The finder is asked last, so a compiled mmcv keeps its own ops.
    """
    if _OpsFinder not in sys.meta_path:
        sys.meta_path.append(_OpsFinder)
