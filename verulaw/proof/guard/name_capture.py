"""Checks that a new name cannot change how a name in the user's crate resolves."""

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache

from verulaw.project.crate import Crate
from verulaw.proof.ghost import WORD, get_callee_identifier, get_last_segment, get_mentioned_names
from verulaw.proof.guard.forms import HEADERS, MACROS, TRUSTED, DisallowedForm, Form, takes_mutable_reference
from verulaw.proof.outline import CONTAINERS
from verulaw.syntax import Function, Item, Node, ParseError, list_items
from verulaw.syntax.attribute_syntax import GHOST_MACROS
from verulaw.syntax.function import get_members
from verulaw.syntax.imports import Import, flatten_imports, is_import
from verulaw.syntax.terms import get_bound_names
from verulaw.syntax.type_parser import INTEGER_TYPES
from verulaw.syntax.views import Datatype, Impl, Module, RawItem

# Names that need no import. A module-level glob import can shadow only these.
_PRELUDE = INTEGER_TYPES | frozenset(
    "bool char str f32 f64 Option Some None Result Ok Err Vec Box String drop size_of vstd std core alloc".split()
)
# Names that the `verus!` macro and other annotations use even if the user's text does not.
_RESERVED = _PRELUDE | TRUSTED | HEADERS | {"verus", "verus_builtin", "view", "old", "Ghost", "Tracked", "main"}
_RESERVED |= {*GHOST_MACROS, "verus_spec", "verus_verify", "verus_builtin_macros", "builtin_macros"}
# In specifications, operators and index ranges expand to calls of these methods.
_OPERATOR_METHOD = re.compile(r"spec_(add|sub|mul|neg|l[te]|g[te]|index\w*|has|sh[lr]|bit\w+|euclid\w+|div|rem)")
_VSTD_PRELUDE = ("vstd::seq::Seq", "vstd::set::Set", "vstd::map::Map", "vstd::view::View", "vstd::pervasive::arbitrary")
_KINDS_WITH_PATHS = ("type", "struct", "variant", "record", "macro", "raw", "attr", "generics")
_LEADING_SEGMENT = re.compile(r"(?<!::)\b\w+")
_MACRO_RULES = re.compile(r"macro_rules!(\w+)(.*)", re.DOTALL)


class NameCaptureChecker:
    """Each `check_` method raises DisallowedForm."""

    def __init__(self, crate: Crate) -> None:
        self.crate = crate
        self._is_used: dict[tuple[str, str], bool] = {}

    def check_definition(self, node: Node, is_method: bool) -> None:
        name = node.text
        role = "method" if is_method else "function" if node.kind == "fn" else "any"
        if (name, role) not in self._is_used:
            self._is_used[name, role] = any(_uses_name(item, name, role) for item in self._find_items_containing(name))
        if name in _RESERVED or self._is_used[name, role] or (is_method and _OPERATOR_METHOD.fullmatch(name)):
            raise DisallowedForm(f"the new `{name}` could change what that name means in the user's text")

    def check_import(self, new: Import, scope: Node, file: str) -> None:
        """`scope` is the file's tree, the module or the function in which the import `new` takes effect."""
        if new.name == "*":
            self._check_glob(new, scope)
            return
        is_read = new.name in get_leading_names(scope) or (
            scope.kind != "fn" and self._is_read_outside_scope(new.name, scope, file)
        )
        if new.name in _RESERVED or (is_read and not self._is_redundant_import(new, scope)):
            raise DisallowedForm(f"importing `{new.path}` could change what `{new.name}` means in the user's text")
        if get_last_segment(new.path) in self._pattern_constants and new.name in get_bound_names(scope):
            raise DisallowedForm(f"importing `{new.path}` could change what the pattern `{new.name}` matches")
        self._check_trait_import(get_last_segment(new.path), new)

    def _is_read_outside_scope(self, name: str, scope: Node, file: str) -> bool:
        """An import is also visible through paths to its module, and in submodules, which may be other files."""
        crate, module = self.crate, self.crate.modules[file]
        module_name = re.escape(scope.text or "".join(module[-1:]) or "crate")
        qualified_name = re.compile(rf"\b(?:self|super|{module_name})\W+(?:r#)?{re.escape(name)}\b")
        submodules = [
            crate.get_tree(other)
            for other, path in crate.modules.items()
            if other != file and path[: len(module)] == module and name.encode() in crate.files[other]
        ]
        paths = (node.text for tree in (scope, *submodules) for node in tree.walk() if "::" in node.text)
        return any(name in get_leading_names(tree) for tree in submodules) or any(map(qualified_name.search, paths))

    def _is_redundant_import(self, new: Import, scope: Node) -> bool:
        """Return whether a glob of the same module, or vstd's prelude, is the only possible source of the name."""
        if new.alias or scope.kind == "fn" or (new.path.startswith("vstd::") and new.name in self._defined_names):
            return False
        items = list_items(Module(scope).item_list if scope.kind == "mod" else scope)
        import_items = [item.node for item in items if not item.module and is_import(item.node)]
        paths = {import_.path for node in import_items for import_ in flatten_imports(node)}
        is_in_prelude = new.path in _VSTD_PRELUDE and "vstd::prelude::*" in paths
        return is_in_prelude or f"{new.path.rpartition('::')[0]}::*" in paths

    def _check_glob(self, new: Import, scope: Node) -> None:
        if scope.kind == "fn":
            raise DisallowedForm(f"`{new}` inside a function could shadow any name that the function uses")
        if new.path.startswith("vstd::"):
            return
        if new.path.lstrip(":").startswith(("std::", "core::", "alloc::")) or self._defined_names & _PRELUDE:
            raise DisallowedForm(f"`{new}` could shadow a name of Rust's prelude")
        identifier_patterns = (node.text for node in scope.find("bind", "variant") if not node.children)
        if captured := self._pattern_constants.intersection(identifier_patterns):
            raise DisallowedForm(f"`{new}` could change what the pattern `{min(captured)}` matches")
        self._check_trait_import("*", new)

    def _check_trait_import(self, name: str, new: Import) -> None:
        """A trait that comes into scope can take over a call of another method with the same name."""
        for _, item in self.crate.items:
            is_in_source_module = item.module[-1:] == tuple(new.path.split("::")[-2:-1])
            if item.node.kind == "trait" and (name == item.node.text or (name == "*" and is_in_source_module)):
                for member in get_members(item.node):
                    if any(
                        item.node.text not in (method.owner.text, get_last_segment(method.trait.text))
                        for method in self.crate.functions
                        if method.name == member.text and method.owner
                    ):
                        raise DisallowedForm(f"`{new}` could change which `{member.text}` a method call resolves to")

    def check_macros(self, form: Form) -> None:
        """Allow vstd's macros, and the user's macros whose rules the guard would allow as text."""
        pending, visited = [get_last_segment(path) for path in form.macros], set()
        while pending:
            name = pending.pop()
            if name in visited:
                continue
            visited.add(name)
            if name not in MACROS and name not in self._macro_rules:
                raise DisallowedForm(f"the macro `{name}!` is not a known ghost form")
            for rules in self._macro_rules.get(name, ()):
                expansion = Form()
                try:
                    expansion.analyse_tokens(rules.replace("{", "(").replace("}", ")"))
                except (DisallowedForm, ParseError) as error:
                    raise DisallowedForm(f"in the macro `{name}!`, {error}") from error
                if expansion.mutated or expansion.calls & (self.trusted_aliases | self.mutators):
                    raise DisallowedForm(f"the macro `{name}!` has a side effect or adds an assumption")
                pending += expansion.macros - {"verus_proof_expr", "verus_proof_macro_exprs"}

    @cached_property
    def trusted_aliases(self) -> frozenset[str]:
        """The aliases under which the user imports a name of TRUSTED or HEADERS."""
        all_imports = [
            new for _, item in self.crate.items if is_import(item.node) for new in flatten_imports(item.node)
        ]
        renaming_imports = [import_ for import_ in all_imports if import_.alias]
        aliases: set[str] = set()
        while new_aliases := {
            import_.alias
            for import_ in renaming_imports
            if get_last_segment(import_.path) in TRUSTED | HEADERS | aliases and import_.alias not in aliases
        }:
            aliases |= new_aliases
        return frozenset(aliases)

    @cached_property
    def mutators(self) -> frozenset[str]:
        return find_mutating_lemmas(self.crate)

    @cached_property
    def _defined_names(self) -> frozenset[str]:
        nodes = [item.node for _, item in self.crate.items if not item.owner and item.node.kind != "impl"]
        return self._pattern_constants.union(node.text for node in nodes)

    @cached_property
    def _pattern_constants(self) -> frozenset[str]:
        """The names that an identifier pattern compares with, instead of binding, when they are in scope."""
        nodes = [item.node for _, item in self.crate.items if not item.owner]
        variants = (variant.text for node in nodes if node.kind == "datatype" for variant in Datatype(node).variants)
        return frozenset([*(node.text for node in nodes if node.kind == "const"), *variants])

    @cached_property
    def _macro_rules(self) -> dict[str, list[str]]:
        return find_macro_rules(self.crate)

    def _find_items_containing(self, name: str) -> Iterator[Item]:
        word = name.encode()
        sources = {file: source for file in self.crate.modules if word in (source := self.crate.files[file])}
        for file, item in self.crate.items if sources else ():
            if file in sources and sources[file].find(word, item.node.start, item.node.end) >= 0:
                yield item


def find_mutating_lemmas(crate: Crate) -> frozenset[str]:
    """Return the names of the proof functions of `crate` that can modify ghost state."""
    lemmas = (function for function in crate.functions if function.mode == "proof")
    return frozenset(get_last_segment(lemma.name) for lemma in lemmas if takes_mutable_reference(lemma))


def find_macro_rules(crate: Crate) -> dict[str, list[str]]:
    """Return the text of each `macro_rules!` definition of `crate`, by macro name."""
    rules_by_name: dict[str, list[str]] = {}
    for _, item in crate.items:
        if item.node.kind == "item" and (match := _MACRO_RULES.search(RawItem(item.node).tokens.text)):
            rules_by_name.setdefault(match[1], []).append(match[2])
    return rules_by_name


def _uses_name(item: Item, name: str, role: str) -> bool:
    """Return whether `item` defines or reads `name` so that a new `method`, `function` or `any` item affects it."""
    node = item.node
    if node.kind in CONTAINERS:
        return node.text == name or (node.kind in ("impl", "trait") and name in WORD.findall(Impl(node).header.text))
    if node.text == name and (role == "method") == bool(item.owner):
        return True
    if node.kind != "fn" or role == "any":
        return any(part.kind != "lit" and name in WORD.findall(part.text) for part in node.walk())
    for part in node.walk():
        has_several_words = part.kind in ("raw", "attr") or (part.kind == "name" and "::" in part.text)
        if (has_several_words and name in WORD.findall(part.text)) or (
            role == "method" and get_callee_identifier(part) == name
        ):
            return True
    return role == "function" and name in _get_nonlocal_names(Function(node))


def _get_nonlocal_names(function: Function) -> frozenset[str]:
    return get_mentioned_names(function.node).difference(
        get_bound_names(function.parameter_list), get_bound_names(function.result)
    )


@lru_cache(maxsize=16)
def get_leading_names(scope: Node) -> frozenset[str]:
    """Return the names that an import can redirect: the first segment of each path in `scope`, locals aside."""
    names: set[str] = set()
    for node in scope.walk():
        if node.kind == "fn":
            names |= _get_nonlocal_names(Function(node))
        elif node.kind == "const" or (node.kind == "bind" and not node.text.islower()):
            names |= get_mentioned_names(node) | {node.text}
        elif node.kind in _KINDS_WITH_PATHS or (node.kind == "name" and "::" in node.text):
            names.update(_LEADING_SEGMENT.findall(node.text))
    return frozenset(names)
