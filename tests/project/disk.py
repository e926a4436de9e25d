from verulaw.project.load import CrateFinder, make_absolute


def load_crate(path, flags=()):
    """Return the crate that a source file belongs to, as a plain `verus ROOT FLAGS` would see it."""
    return CrateFinder(flags).find_module_tree(make_absolute(path)).build_crate(flags)
