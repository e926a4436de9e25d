"""Over-approximations, by spelling, of the definitions that a syntax node can depend on."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, lru_cache

from verulaw.graphs import find_reachable
from verulaw.project.crate import Crate
from verulaw.proof.equivalence import strip_parentheses
from verulaw.proof.ghost import WORD, get_callee_identifier, get_last_segment
from verulaw.proof.guard.name_capture import find_macro_rules, find_mutating_lemmas
from verulaw.syntax import NONE, Function, Node
from verulaw.syntax.imports import flatten_imports, is_import
from verulaw.syntax.terms import get_bound_names
from verulaw.syntax.views import Alias, Arm, Constant, FieldInit

_KINDS_WITH_WORDS = frozenset({"name", "method", "macro", "raw", "attr", "type", "struct", "generics"})
_CLOSURE_TYPES = frozenset({"spec_fn", "FnSpec"})


class CrateIndex:
    """The definitions of one crate, by name."""

    def __init__(self, crate: Crate) -> None:
        self.crate = crate
        self._words: dict[tuple[str, bool], frozenset[str]] = {}
        self._source_matches: dict[re.Pattern[bytes], bool] = {}

    @cached_property
    def items(self) -> list[Node]:
        return [item.node for _, item in self.crate.items]

    @cached_property
    def definitions(self) -> dict[str, list[Node]]:
        definitions = defaultdict(list)
        for node in self.items:
            if node.kind in ("fn", "datatype", "alias", "const"):
                definitions[node.text].append(node)
        return dict(definitions)

    @cached_property
    def constants(self) -> frozenset[str]:
        return frozenset(node.text for node in self.items if node.kind == "const").union(self._aliases)

    @cached_property
    def closures(self) -> list[Node]:
        return [closure for file in self.crate.modules for closure in self.crate.get_tree(file).find("closure")]

    @cached_property
    def trait_functions(self) -> frozenset[str]:
        declarations = (function for function in self.crate.functions if function.owner.kind == "trait")
        return frozenset(get_last_segment(function.name) for function in declarations)

    @cached_property
    def mutators(self) -> frozenset[str]:
        return find_mutating_lemmas(self.crate)

    @cached_property
    def macro_rules(self) -> dict[str, list[str]]:
        return find_macro_rules(self.crate)

    @cached_property
    def _aliases(self) -> dict[str, set[str]]:
        """For each import alias, including those inside functions, the names that it may stand for."""
        aliases = defaultdict(set)
        files = [file for file in self.crate.modules if re.search(rb"\buse\b[^;]*\bas\b", self.crate.files[file])]
        for item in (item for file in files for item in self.crate.get_tree(file).find("item") if is_import(item)):
            for import_ in flatten_imports(item):
                if import_.alias:
                    aliases[import_.alias].add(get_last_segment(import_.path))
        return dict(aliases)

    def search_sources(self, pattern: re.Pattern[bytes]) -> bool:
        if pattern not in self._source_matches:
            self._source_matches[pattern] = any(pattern.search(self.crate.files[file]) for file in self.crate.modules)
        return self._source_matches[pattern]

    def get_words(self, node: Node) -> frozenset[str]:
        """Return the words in the text of `node` itself, with import aliases and the crate's macros expanded."""
        if node.kind not in _KINDS_WITH_WORDS:
            return frozenset()
        expands_macros = node.kind in ("macro", "raw")

        def expand_word(word: str) -> list[str]:
            rules = self.macro_rules.get(word, ()) if expands_macros else ()
            return [*self._aliases.get(word, ()), *WORD.findall(" ".join(rules))]

        key = node.text, expands_macros
        if key not in self._words:
            self._words[key] = frozenset(find_reachable(WORD.findall(node.text), expand_word))
        return self._words[key]


get_crate_index = lru_cache(maxsize=4)(CrateIndex)


class ItemContext:
    """The local definitions of one item, on top of those of its crate."""

    def __init__(self, index: CrateIndex, item: Node, owner: Node | None, *, is_new: bool = False) -> None:
        self._is_new = is_new  # whether the proof adds the item
        self.index = index
        self.item = item
        self.function = Function(item, owner=owner or NONE) if item.kind == "fn" else None

    @cached_property
    def _variable_sources(self) -> dict[str, list[Node]]:
        """For each local variable, the types and expressions that its bindings take their value from."""
        sources: dict[str, list[Node]] = defaultdict(list)
        for node in self.item.walk():
            match node:
                case Node("let" | "param" | "iflet", _, (pattern, *parts)):
                    pass
                case Node("matches", _, (operand, pattern)) | Node("loop", _, (_, pattern, _, operand, _, _)):
                    parts = [operand]
                case Node("match", _, (operand, *arms)):
                    pattern, parts = Node("list", "", tuple(Arm(arm).pattern for arm in arms)), [operand]
                case _:
                    continue
            for name in get_bound_names(pattern):
                sources[name] += parts
        if self.function and self.function.owner:
            sources["self"] = sources["Self"] = [self.function.self_type]
        return dict(sources)

    def _find_reachable_nodes(self, root: Node) -> Iterator[Node]:
        """Yield the nodes under `root` and, transitively, under the variables and items that they name."""
        visited, pending = set[str](), [root]
        while pending:
            for node in pending.pop().walk():
                yield node
                for word in self.index.get_words(node) - visited:
                    visited.add(word)
                    pending += self._variable_sources.get(word, ())
                    pending += map(_get_interface, self.index.definitions.get(word, ()))

    def get_reachable_texts(self, root: Node) -> set[str]:
        return {node.text for node in self._find_reachable_nodes(root)} | self.get_reachable_words(root)

    def get_reachable_words(self, root: Node) -> set[str]:
        return {word for node in self._find_reachable_nodes(root) for word in self.index.get_words(node)}

    def is_user_parameter(self, node: Node) -> bool:
        """Return whether `node` is a parameter of the user's own function, or a field or an application of one."""
        while node.kind in ("field", "call", "paren", "trigger"):
            node, *_ = node.children
        if self._is_new or not self.function or node.kind != "name":
            return False
        return (
            node.text in get_bound_names(self.function.parameter_list)
            and get_bound_names(self.item).count(node.text) == 1
        )

    def may_be_closure(self, node: Node, includes_generics: bool, visited: frozenset[str] = frozenset()) -> bool:
        """Return whether the expression or type `node` may be a `spec_fn`, or a tuple or collection of them."""
        node, name = strip_parentheses(node), get_callee_identifier(node) or get_last_segment(node.text)
        if node.kind == "closure" or (node.kind == "type" and name in _CLOSURE_TYPES):
            return True
        if node.kind == "type" and includes_generics and self.function and name in self.function.generic_names:
            return not visited or visited <= self._variable_sources.keys()
        definitions = [] if name in visited else self.index.definitions.get(name, [])
        match node.kind:
            case "name" if name not in visited:
                parts = [*self._variable_sources.get(name, ()), *map(_get_value_type, definitions)]
            case "type":
                parts = [*node.children, *(Alias(alias).type_ for alias in definitions if alias.kind == "alias")]
                includes_generics = False
            case "call" | "method":
                parts = [*map(_get_value_type, definitions), *(node.children if name[:1].isupper() else ())]
            case "field" | "arrow" if name not in visited:
                fields = (field for item in self.index.items if item.kind == "datatype" for field in item.find("init"))
                parts = [FieldInit(field).value for field in fields if field.text == name]
            case "tuple" | "array" | "macro" | "block" | "stmt" | "if" | "match" | "arm" | "unary" | "cast" | "index":
                parts = list(node.children)
            case _:
                parts = []
        inner_visited = visited | {name} if node.kind in ("name", "field", "arrow") or definitions else visited
        return any(self.may_be_closure(part, includes_generics, inner_visited) for part in parts)


def _get_interface(item: Node) -> Node:
    """Return the part of `item` that its users depend on: all of it, except the body of a non-spec function."""
    return item.with_last_child(NONE) if item.kind == "fn" and Function(item).mode != "spec" else item


def _get_value_type(item: Node) -> Node:
    return Function(item).result_type if item.kind == "fn" else Constant(item).type_ if item.kind == "const" else NONE
