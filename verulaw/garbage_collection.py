"""The garbage collector's settings for the processes that verulaw owns. The Python API leaves its caller's alone."""

import atexit
import gc

# Syntax trees are many small objects with no cycles, which the default of 700 allocations scans again and again.
_YOUNG_GENERATION_THRESHOLD = 100_000


def reduce_collection_frequency() -> None:
    gc.set_threshold(_YOUNG_GENERATION_THRESHOLD)


def skip_collection_at_exit() -> None:
    """The interpreter scans all objects several times as it shuts down, and every syntax tree is still cached."""
    atexit.register(gc.freeze)
