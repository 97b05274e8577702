"""What we do about faults in MMEngine, mmcv and MMDetection, each with its reason.

This module imports none of them, so that it can run before any of them does.
"""

import pkgutil
import sys
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, spec_from_file_location
from pathlib import Path

_STAND_INS = {
    'mmcv._ext': 'mmcv_ops.py',  # mmcv-lite lacks it, and `mmdet.models` cannot be imported without it
    'pkg_resources': 'distributions.py',  # setuptools has dropped it, and MMEngine finds `mmdet::` bases with it
}


class _StandInFinder:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return spec_from_file_location(name, Path(__file__).with_name(_STAND_INS[name])) if name in _STAND_INS else None


def _find_loader(name: str) -> object:
    return (spec := find_spec(name)) and spec.loader


def supply_missing_parts() -> None:
    """Supply what upstream imports and this environment may lack. Wherever the real part exists, it is used."""
    vars(pkgutil).setdefault('find_loader', _find_loader)  # gone from Python 3.14; MMEngine and mmcv call it
    if _StandInFinder not in sys.meta_path:
        sys.meta_path.append(_StandInFinder)
