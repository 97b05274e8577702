"""The cores that this process may use."""

import joblib


def cores_per_rank(ranks_on_node: int) -> int:
    """Within its affinity and its container's quota."""
    return max(1, joblib.cpu_count() // ranks_on_node)
