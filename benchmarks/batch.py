"""Measure the CPU time that `verulaw prove` takes for each function when many routine functions fail.

python benchmarks/batch.py [FUNCTION_COUNT...]
"""

import sys
import tempfile
from pathlib import Path

from cost import measure_cost
from crates import build_function
from scale import OPTIONS, VERULAW

BROKEN_TEMPLATES = ("all clauses lost", "a measure is wrong")
COPIES_PER_MODULE = 5


def write_failing_crate(directory: Path, function_count: int) -> None:
    """Write modules of ten functions, all of which fail."""
    module_count = function_count // (COPIES_PER_MODULE * len(BROKEN_TEMPLATES))
    for index in range(module_count):
        numbers = range(index * COPIES_PER_MODULE, (index + 1) * COPIES_PER_MODULE)
        functions = "".join(build_function(name, number, True) for number in numbers for name in BROKEN_TEMPLATES)
        (directory / f"part{index}.rs").write_text(f"use vstd::prelude::*;\n\nverus! {{{functions}\n}}\n")
    declarations = "".join(f"pub mod part{index};\n" for index in range(module_count))
    (directory / "lib.rs").write_text(f"use vstd::prelude::*;\n\n{declarations}")


def main(function_counts: list[int]) -> None:
    for function_count in function_counts:
        with tempfile.TemporaryDirectory() as name:
            write_failing_crate(Path(name), function_count)
            measure_cost(Path(name), f"{function_count} failing functions", *VERULAW, "prove", ".", *OPTIONS)


if __name__ == "__main__":
    main([int(count) for count in sys.argv[1:]] or [10, 100])
