"""MMEngine can inherit a config only from a path, or from one of OpenMMLab's own packages."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import mmdet
from mmengine.config import Config

_MMDET_CONFIGS = Path(mmdet.__file__).parent / '.mim/configs'


@contextmanager
def bases_found_by(find: Callable[[str, Path], Path]) -> Iterator[None]:
    """While configs load, resolve each `_base_` path with `find(base, path of the config that names it)`."""
    stock = Config._get_cfg_path

    def resolve(base: str, child: str) -> tuple[str, str | None]:
        if base.startswith('mmdet::') and (path := _MMDET_CONFIGS / base.removeprefix('mmdet::')).is_file():
            return str(path), 'mmdet'  # the stock way first parses the index of MMDetection's whole zoo
        return stock(base, child) if '::' in base else (str(find(base, Path(child))), None)

    Config._get_cfg_path = staticmethod(resolve)
    try:
        yield
    finally:
        Config._get_cfg_path = staticmethod(stock)
