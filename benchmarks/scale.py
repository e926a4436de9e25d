"""Time `verulaw prove` on one routine function of crates of growing size, beside Verus itself.

python benchmarks/scale.py [--quick] [LINES...]

`--quick` leaves out the runs on the whole crate and the second `prove`.
"""

import sys
import tempfile
from pathlib import Path

from cost import measure_cost
from crates import build_module, write_crate

VERUS = ("verus", "src/lib.rs", "--crate-type=lib")
VERULAW = (sys.executable, "-m", "verulaw")
OPTIONS = ("--no-model", "--runner=local", "--db=results.db", "--timeout=600")


def main(sizes: list[int], verifies_whole_crate: bool) -> None:
    for size in sizes:
        with tempfile.TemporaryDirectory() as name:
            directory, numbers = Path(name), range(max(1, round(size / build_module(0, "crate", set()).count("\n"))))
            print(f"{write_crate(directory, numbers, {})} lines")
            if verifies_whole_crate:
                measure_cost(directory, "verus", *VERUS)
                measure_cost(directory, "verulaw ci, all verified", *VERULAW, "ci", *OPTIONS)
            measure_cost(directory, "verus --verify-module", *VERUS, "--verify-module=part0")
            write_crate(directory, numbers, {0: {"all clauses lost"}})
            for label in ("verulaw prove", "verulaw prove, again")[: 1 + verifies_whole_crate]:
                measure_cost(directory, label, *VERULAW, "prove", "src/part0.rs::find_1", *OPTIONS)


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:] if size.isdigit()] or [2_000, 20_000], "--quick" not in sys.argv)
