"""Check a candidate text as the replacement of one of the user's files."""

import os
from pathlib import Path

from verulaw.errors import BadInput
from verulaw.project.crate import Crate
from verulaw.project.load import CrateFinder, make_absolute
from verulaw.search.check import CandidateChecker, Checked
from verulaw.session import build_cargo_crate, find_manifest, open_configured_runner
from verulaw.settings import Settings


async def check_text(original: Path, candidate: bytes, settings: Settings) -> tuple[Crate, Checked]:
    """Verus is not started if the guard rejects `candidate` on its syntax alone."""
    tree = CrateFinder(settings.verus_flags, cargo=settings.cargo).find_module_tree(make_absolute(original))
    path = tree.find_file(make_absolute(original)) or make_absolute(original)

    def build_comparison(crate: Crate) -> CandidateChecker:
        file = Path(os.path.relpath(path, crate.directory)).as_posix()
        if file not in crate.modules:
            raise BadInput(f"{original} is left out of its crate by a `cfg`, so Verus would not check it")
        try:
            return CandidateChecker(crate, file, candidate, contracts=settings.contracts)
        except UnicodeDecodeError as error:
            raise BadInput("the candidate is not UTF-8") from error

    comparison = None if tree.package else build_comparison(tree.build_crate(settings.verus_flags))
    if comparison and (rejection := comparison.get_rejection()):
        return comparison.crate, rejection
    async with open_configured_runner(settings, find_manifest([tree])) as runner:
        comparison = comparison or build_comparison(await build_cargo_crate(tree, settings, runner))
        return comparison.crate, await comparison.verify_candidate(runner, settings.timeout)
