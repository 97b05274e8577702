"""The cores that this process may use."""

import os


def cores_per_rank(ranks_on_node: int) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, 'sched_getaffinity') else os.cpu_count() or 1
    return max(1, cores // ranks_on_node)
