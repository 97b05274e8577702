"""Finding and reading config files."""

import re
from pathlib import Path

from mmengine.config import Config

from mmnight.config.merging import Dict
from mmnight.config.shipped import SHIPPED, shipped_configs
from mmnight.errors import UserError, suggestion
from mmnight.upstream.bases import bases_found_by


def locate(config: str | Path, beside: Path | None = None) -> Path:
    """A path, from the current folder or from `beside`; or else the name of a shipped config."""
    path = (beside or Path()) / Path(config).expanduser()
    for candidate in (path, path.with_name(f'{path.name}.py')):
        if candidate.is_file():
            return candidate
    shipped, name = shipped_configs(), Path(config).name.removesuffix('.py')
    if name in shipped and Path(config).parent.as_posix() in ('.', 'ablations', 'configs', 'configs/ablations'):
        return shipped[name]
    raise UserError(
        f"There is no config file '{config}', nor a shipped config of that name.{suggestion(name, shipped)}"
    )


def read_config(path: Path) -> Dict:
    try:
        with bases_found_by(_base):
            return Config.fromfile(path).to_dict()
    except UserError:
        raise
    except Exception as error:  # a config is Python, and can fail in any way
        raise UserError(f'{path} cannot be loaded. {type(error).__name__}: {error}') from None


def _base(base: str, child: Path) -> Path:
    """A `_base_` that is not beside the config that names it may be a shipped one, so configs can be copied."""
    shipped = SHIPPED / re.sub(r'^(\.\./|configs/)+', '', base)
    return shipped if not (child.parent / base).is_file() and shipped.is_file() else locate(base, child.parent)
