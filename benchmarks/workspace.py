"""Time `verulaw ci` on a cargo workspace that verifies. Then break ten proofs, repair them, and ask `cargo verus`.

    python benchmarks/workspace.py DIRECTORY VSTD_VERSION [--clean-only]

VSTD_VERSION is that of the `vstd` crate which matches the installed Verus. The first run in a DIRECTORY builds vstd
twice, which takes minutes. At the root of a workspace, `cargo verus focus` is `cargo verus verify` without the one-time
verification of vstd.
"""

import subprocess
import sys
import time
from pathlib import Path

from cost import measure_cost
from crates import write_workspace

CI = (sys.executable, "-m", "verulaw", "ci", "--no-model", "--runner=local", "--db=results.db")
CARGO = ("cargo", "verus", "focus")


def main(directory: Path, vstd: str, repairs: bool) -> int:
    for note in ("warming up", *["all verified"] * 3):
        lines = write_workspace(directory, vstd, broken=False)
        for root in directory.glob("*/src/lib.rs"):  # cargo skips a crate whose text is unchanged
            root.write_text(f"{root.read_text()}// {time.time_ns()}\n")
        if measure_cost(directory, f"cargo verus, {note}", *CARGO) or measure_cost(
            directory, f"verulaw ci, {note}", *CI
        ):
            sys.exit("the workspace does not verify before it is broken")
    print(f"{lines} lines")
    if not repairs:
        return 0
    subprocess.run(["git", "init", "--quiet"], cwd=directory, check=True)
    write_workspace(directory, vstd, broken=True)
    (directory / "results.db").unlink()
    measure_cost(directory, "verulaw ci, ten broken", *CI, "--patch=proofs.patch", quiet=False)
    subprocess.run(["git", "apply", "proofs.patch"], cwd=directory, check=True)
    return measure_cost(directory, "cargo verus, patched", *CARGO, quiet=False)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), sys.argv[2], "--clean-only" not in sys.argv))
