"""The modules that a baseline or acceptance run must verify.

Under a module filter Verus still type-checks the whole crate and checks its trait cycles, and the filtered modules get
the queries of an unfiltered run. So a function needs the verdict of its own module and of those of its dependencies.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePosixPath

from verulaw.project.crate import Crate
from verulaw.syntax import Item, Node
from verulaw.syntax.state_machines import is_state_machine
from verulaw.syntax.views import RawItem

Module = tuple[str, ...]  # the path from the crate root

UNKNOWN_MODULE_MESSAGE = "could not find module"  # such as one that is external, or that a `cfg` excludes
_NAMED_FILE = re.compile(rb'\b(?:path\s*=|include\s*!\s*[(\[{])\s*r?#*"([^"\n]+)"')
_MODULE_DECLARATION = re.compile(rb"\bmod\s+(?:r#)?\w+\s*\{")
_MACRO_DEFINITION = re.compile(r"\bmacro_rules ?!")


@dataclass(frozen=True)
class ModuleScope:
    required: frozenset[Module] = frozenset()  # always verified
    dependencies: frozenset[Module] = frozenset()  # verified unless their verdict is cached
    is_whole_crate: bool = False

    @property
    def modules(self) -> frozenset[Module]:
        return self.required | self.dependencies

    def covers_scope(self, other: "ModuleScope") -> bool:
        return self.is_whole_crate or (not other.is_whole_crate and other.modules <= self.modules)

    def requires_module(self, module: Module) -> bool:
        return self.is_whole_crate or module in self.required

    def extend_scope(self, other: "ModuleScope") -> "ModuleScope":
        """Return this scope with the modules of `other` as further dependencies."""
        is_whole_crate = self.is_whole_crate or other.is_whole_crate
        return ModuleScope(self.required, self.dependencies | other.modules, is_whole_crate)


WHOLE_CRATE = ModuleScope(is_whole_crate=True)


def build_scope(crate: Crate, required: Collection[Module], dependencies: Collection[Module]) -> ModuleScope:
    """Return the scope of the given modules, with the submodules that their filters also select."""
    expandable = _find_expandable_modules(crate).intersection([*required, *dependencies])
    if () in expandable:
        return WHOLE_CRATE
    submodules = (
        (module for module in list_modules(crate) if _has_ancestor_in(module, expandable)) if expandable else ()
    )
    return ModuleScope(frozenset(required), frozenset([*dependencies, *submodules]).difference(required))


@lru_cache(maxsize=4)
def supports_module_filter(crate: Crate) -> bool:
    """Return whether `crate` has several modules, and a filter is certain to select all copies of a function.

    A file that `#[path]` or `include!` names can be part of several modules.
    """
    if len(list_modules(crate)) < 2 or any(flag.startswith(("--no-cheating", "--verify-")) for flag in crate.flags):
        return False
    names = {PurePosixPath(file).name for file in crate.modules}
    paths = (path for source in crate.files.values() for path in _NAMED_FILE.findall(source))
    return names.isdisjoint(PurePosixPath(path.decode(errors="replace")).name for path in paths)


@lru_cache(maxsize=4)
def list_modules(crate: Crate) -> dict[Module, list[str]]:
    """Return the files of each module that is a file or has items that Verus may verify."""
    files: dict[Module, dict[str, None]] = {}
    verified = ((file, item.module) for file, item in crate.items if _may_be_verified(crate, file, item))
    for file, module in (*crate.modules.items(), *verified):
        files.setdefault(module, {})[file] = None
    return {module: list(names) for module, names in files.items()}


def build_filter_flags(crate: Crate, modules: Iterable[Module]) -> list[str]:
    """Return the flags that restrict a run to `modules`, and to the submodules that macros may declare in them."""
    expandable, flags = _find_expandable_modules(crate), list[str]()
    for module in sorted(set(modules)):
        option = "--verify-module" if module in expandable else "--verify-only-module"
        flags += [option, "::".join(name.removeprefix("r#") for name in module)] if module else ["--verify-root"]
    return flags


def _may_be_verified(crate: Crate, file: str, item: Item) -> bool:
    if not item.in_verus and item.node.kind == "fn":
        function = crate.find_function_at(file, item.node.start)
        return bool(function and function.uses_attribute_syntax)
    return item.in_verus


@lru_cache(maxsize=4)
def _find_expandable_modules(crate: Crate) -> frozenset[Module]:
    """Return the modules that may have submodules which are not in the syntax tree."""
    return frozenset(_iterate_expandable_modules(crate))


def _iterate_expandable_modules(crate: Crate) -> Iterator[Module]:
    for file, item in crate.items:
        node = item.node
        if is_state_machine(node):
            yield from ((*item.module, module.text) for module in node.children if module.kind == "mod")
        elif (node.kind == "fn" and _MODULE_DECLARATION.search(crate.files[file], node.start, node.end)) or (
            not item.owner and _is_macro_invocation(node)
        ):
            yield item.module


def _is_macro_invocation(node: Node) -> bool:
    is_macro = (node.kind, node.text) == ("item", "macro")
    return is_macro and not _MACRO_DEFINITION.search(RawItem(node).tokens.text.partition("{")[0])


def _has_ancestor_in(module: Module, ancestors: Collection[Module]) -> bool:
    return any(module[:length] in ancestors for length in range(len(module)))
