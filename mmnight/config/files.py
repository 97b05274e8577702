"""Finding and reading config files."""

import re
import sys
from pathlib import Path

from mmengine.config import Config

from mmnight.config.merging import Dict
from mmnight.config.shipped import FOLDERS, SHIPPED, shipped_configs
from mmnight.errors import UserError, suggestion
from mmnight.upstream.bases import bases_found_by
from mmnight.upstream.templates import names_kept_as_text


def locate(config: str | Path, beside: Path | None = None) -> Path:
    """A path, from the current folder or from `beside`; or else the name of a shipped config."""
    path = (beside or Path()) / Path(config).expanduser()
    for candidate in (path, path.with_name(f'{path.name}.py')):
        if candidate.is_file():
            return candidate
    shipped, name = shipped_configs(), Path(config).name.removesuffix('.py')
    if name in shipped and Path(config).parent in [Path(top, folder) for top in ('', 'configs') for folder in FOLDERS]:
        return shipped[name]
    raise UserError(
        f"There is no config file '{config}', nor a shipped config of that name.{suggestion(name, shipped)}"
    )


def allow_imports_from_here() -> None:
    """A config's `custom_imports` may name modules in the current folder, as they may under `python -m`."""
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)


def read_config(path: Path) -> Dict:
    allow_imports_from_here()
    try:
        with bases_found_by(_base), names_kept_as_text():
            return Config.fromfile(path).to_dict()
    except UserError:
        raise
    except Exception as error:  # a config is Python, and can fail in any way
        raise UserError(f'{path} cannot be loaded. {type(error).__name__}: {error}') from None


def _base(base: str, child: Path) -> Path:
    """A `_base_` that is not beside the config that names it may be a shipped one, so configs can be copied."""
    shipped = SHIPPED / re.sub(r'^(\.\./|configs/)+', '', base)
    return shipped if not (child.parent / base).is_file() and shipped.is_file() else locate(base, child.parent)
