"""Stands in for `pkg_resources`, as far as MMEngine uses it: to find the folder of an installed package."""

from importlib import metadata
from types import SimpleNamespace

DistributionNotFound = metadata.PackageNotFoundError


def get_distribution(name: str) -> SimpleNamespace:
    found = metadata.distribution(name)
    return SimpleNamespace(
        version=found.version,
        location=str(found.locate_file('')),
        has_metadata=lambda file: found.read_text(file) is not None,
        get_metadata=found.read_text,
    )
