"""How the counting is cut up."""

import math

BUCKETS = 256


def task_count(rows: float) -> int:
    """Few enough that each reads a long run of every part, and enough to bound their memory."""
    return min(BUCKETS, max(math.ceil(min(rows / 1e6, 64)), math.ceil(rows / 6.5e6), 8))
