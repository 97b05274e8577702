"""`mmnight configs`."""

from mmnight.config.shipped import shipped_configs, summary


def configs() -> dict[str, str]:
    """A line on each shipped config, by the name that `train` takes."""
    return {name: summary(path) for name, path in shipped_configs().items()}
