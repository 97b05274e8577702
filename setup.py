"""Packaging that pyproject.toml cannot express: the top-level configs ship inside the package."""

from setuptools import find_namespace_packages, setup

own, configs = (
    find_namespace_packages(include=[f'{top}*'], exclude=['*__pycache__']) for top in ('mmnight', 'configs')
)

setup(
    packages=[*own, *(f'mmnight.{name}' for name in configs)],
    package_dir={'mmnight.configs': 'configs'},
    package_data={'': ['py.typed', '*.html', '*.css', '*.md', '*.yaml']},
)
