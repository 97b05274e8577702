"""Spawned loader workers start from a bare interpreter, where MMDetection cannot be imported on mmcv-lite."""

import multiprocessing

from mmnight.upstream import supply_missing_parts


def supply_parts_to_spawned_workers() -> None:
    """Make every worker import mmnight before it unpickles a stock MMDetection data set.

    A process hands its `_config` to its children, who unpickle it before their arguments. Unpickling a
    function imports its package.
    """
    multiprocessing.current_process()._config['mmnight'] = supply_missing_parts  # type: ignore[attr-defined]
