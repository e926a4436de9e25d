"""Search the lemmas of vstd and of a crate."""

from pathlib import Path

from verulaw.errors import BadInput
from verulaw.project.load import CrateFinder, make_absolute
from verulaw.semantics import lemma_search
from verulaw.semantics.lemma_search import Lemma
from verulaw.session import find_manifest, open_configured_runner
from verulaw.settings import Settings


async def find_lemmas(query: str, path: str | Path | None, limit: int, settings: Settings) -> list[Lemma]:
    """Return the `limit` best matches for `query`, from vstd and from the crate that contains the file `path`."""
    if not isinstance(limit, int) or limit < 1:
        raise BadInput(f"the limit must be at least 1, not {limit!r}")
    tree = (
        CrateFinder(settings.verus_flags, cargo=settings.cargo).find_module_tree(make_absolute(path)) if path else None
    )
    async with open_configured_runner(settings, find_manifest([tree] if tree else [])) as runner:
        return lemma_search.search_lemmas(
            query, tree.build_crate(settings.verus_flags) if tree else None, runner.vstd, limit
        )
