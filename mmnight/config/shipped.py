"""The configs that come with mmnight. Listing them loads none."""

import ast
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
SHIPPED = _PACKAGE / 'configs' if (_PACKAGE / 'configs').is_dir() else _PACKAGE.parent / 'configs'
FOLDERS = ('', 'ablations', 'protocols')


def shipped_configs() -> dict[str, Path]:
    """Their paths by name, the ablations and protocols last."""
    return {path.stem: path for folder in FOLDERS for path in sorted((SHIPPED / folder).glob('*.py'))}


def summary(config: Path) -> str:
    """The first paragraph of a config's docstring, on one line."""
    docstring = ast.get_docstring(ast.parse(config.read_bytes())) or ''
    return ' '.join(docstring.partition('\n\n')[0].split())
