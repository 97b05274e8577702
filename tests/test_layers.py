import ast
from pathlib import Path

import mmnight

PACKAGE = Path(mmnight.__file__).parent
LAYERS = [
    {'errors', 'hardware', 'limits', 'progress', 'storage'},
    {'methods', 'upstream'},
    {'datasets', 'models', 'evaluation', 'visualization', 'config'},
    {'engine'},
    {'plugin'},
    {'deploy'},
    {'apis'},
    {'cli'},
]
LEVEL = {name: level for level, layer in enumerate(LAYERS) for name in layer}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split('.') for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split('.'), alias.name] for alias in node.names)


def test_imports_point_one_way_and_the_mathematics_needs_no_mm_package():
    files = list(PACKAGE.glob('*/**/*.py'))
    assert files
    for path in files:
        layer = path.relative_to(PACKAGE).parts[0]
        for package, *inner in imports(path):
            if package == 'mmnight':
                assert LEVEL.get(inner[0], 0) <= LEVEL[layer], path
            else:
                assert layer != 'methods' or not package.startswith('mm'), path
