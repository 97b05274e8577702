"""Packaging that pyproject.toml cannot express: the top-level configs ship inside the package."""

from setuptools import find_namespace_packages, find_packages, setup

configs = find_namespace_packages(include=['configs*'], exclude=['*__pycache__'])

setup(
    packages=[*find_packages(include=['mmnight*']), *(f'mmnight.{name}' for name in configs)],
    package_dir={'mmnight.configs': 'configs'},
    package_data={'mmnight': ['py.typed'], 'mmnight.visualization.report': ['templates/*.*', 'templates/*/*']},
)
