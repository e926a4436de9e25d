"""The symbol table: the functions, methods, constants and contracts that names in a crate refer to."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from verulaw.project.crate import Crate
from verulaw.semantics import types
from verulaw.semantics.item_table import ItemTable
from verulaw.semantics.modules import Definition, Namespace, get_module_path, get_visibility, is_within
from verulaw.semantics.vstd import collect_symbols, extract_interfaces, load_index
from verulaw.syntax import NONE, Function, Node, ParseError, format_node, parse_type
from verulaw.syntax.bounds import get_bound_nodes
from verulaw.syntax.function import get_members
from verulaw.syntax.paths import get_last_segment, strip_turbofish
from verulaw.syntax.terms import build_term, get_bound_names, make_name, strip_grouping, substitute_names
from verulaw.syntax.views import Datatype, Impl, Parameter

_QUALIFIED_TYPE = re.compile(r"<(.+?)(?:\bas\b(.+))?>")
_BLANKET = "*"  # the key of impls for a type parameter
TypeKey = Definition | str


@dataclass(frozen=True)
class Contract:
    """A function's clauses, including those of its trait declaration, in its own parameter names."""

    requires: tuple[Node, ...]
    ensures: tuple[Node, ...]
    result: Node  # the pattern by which `ensures` names the result, or NONE


def get_parameter_names(function: Function) -> list[str]:
    """Return one name for each parameter; for `Ghost(x)` it is `x`."""
    return ["".join(get_bound_names(Parameter(parameter).pattern)[:1]) for parameter in function.parameters]


def is_method(function: Function) -> bool:
    return get_parameter_names(function)[:1] == ["self"]


class SymbolTable(ItemTable):
    """Adds functions and associated items to the `ItemTable`."""

    def __init__(self, crate: Crate, vstd: Path | None) -> None:
        super().__init__(crate, vstd)
        self._impl_functions: dict[str, dict[TypeKey, list[Function]]] = {}
        self._contracts: dict[Function, Contract] = {}
        self.resolve_method = cache(self._resolve_method)

    @cached_property
    def functions(self) -> list[Function]:
        """The crate's functions that no `cfg` excludes, then the public ones of its dependencies other than vstd."""
        active = {(item.module, item.node.start, item.node.text) for item in self.items}
        own = (f for f in self.crate.functions if (get_module_path(f), f.node.start, f.name) in active)
        return [*own, *extract_interfaces(self.dependency_items)]

    @cached_property
    def _functions_by_name(self) -> dict[str, list[Function]]:
        by_name = defaultdict(list)
        for function in self.functions:
            by_name[function.name].append(function)
        return dict(by_name)

    def find_own_functions(self, function_name: str) -> list[Function]:
        """Return all functions of that name outside vstd. This is a search, not name resolution."""
        return self._functions_by_name.get(function_name, [])

    def find_vstd_functions(self, function_name: str) -> list[Function]:
        """Return all functions of that name in vstd."""
        return load_index(self.vstd_directory).get_functions(function_name)

    @cached_property
    def _free_functions(self) -> dict[Definition, Function]:
        return {_get_definition(function): function for function in self.functions if not function.owner}

    def get_function(self, definition: Definition) -> Function | None:
        if definition.kind != "fn" or definition.path[0] != "vstd":
            return self._free_functions.get(definition)
        return next((f for f in self.find_vstd_functions(definition.name) if _get_definition(f) == definition), None)

    def resolve_function(self, path: str, user: Function, offset: int = -1) -> Function | None:
        """Return the function that `path` names at `offset` in `user`. The caller rules out local variables."""
        return _get_only(self.find_functions(path, user, offset))

    def find_functions(self, path: str, user: Function, offset: int = -1) -> list[Function]:
        """Return every function that `path` may name. A trait's declaration stands for an unknown impl."""
        candidates = self.find_candidates(path, Namespace.VALUE, user, offset)
        if any(candidate.kind != "external" for candidate in candidates):
            return list(filter(None, map(self.get_function, candidates)))
        if not (parts := _split_associated_path(path)):
            return []
        type_, trait_path, function_name = parts
        written_trait = self.resolve_path(trait_path or type_.text, Namespace.TYPE, user, offset)
        trait = written_trait if written_trait and written_trait.kind == "trait" else None
        if trait and not trait_path:
            return [f for f in self._get_declarations(function_name) if self.get_trait(f) == trait]
        functions = self._find_associated_functions(self.resolve_type(type_, user), function_name, user)
        if trait_path:
            return [f for f in functions if (f.trait or f.owner.kind == "trait") and self.get_trait(f) == trait]
        return self._select_preferred(functions, user)

    def find_methods(self, receiver_type: Node, method_name: str, user: Function) -> list[Function]:
        """Return the methods that a call on the canonical `receiver_type` may mean; one if that is certain.

        For an unknown type, these are all methods of that name outside vstd.
        """
        method_name, type_ = get_last_segment(method_name), types.strip_references(receiver_type)
        if type_.kind != "type":
            return [function for function in self.find_own_functions(method_name) if is_method(function)]
        methods = [f for f in self._find_associated_functions(type_, method_name, user) if is_method(f)]
        by_value = [f for f in methods if types.is_reference(receiver_type) == _borrows_receiver(f)]
        return self._select_preferred(by_value, user, strict=True) or self._select_preferred(methods, user)

    def _resolve_method(self, receiver_type: Node, method_name: str, user: Function) -> Function | None:
        """Return the method that a call on the canonical `receiver_type` means."""
        methods = self.find_methods(receiver_type, method_name, user)
        if types.strip_references(receiver_type).kind == "type":
            # Coherence allows impls of one trait for `Vec<u8>` and `Vec<T>` only if `u8` lacks the bounds of `T`.
            is_one_trait = len(methods) > 1 and len({f.trait for f in methods}) == 1 and types.is_known(receiver_type)
            return _get_only(f for f in methods if not (is_one_trait and f.generic_names))
        declarations = {self.get_trait_declaration(method) or method for method in methods}
        return _get_only([f for f in declarations if f.owner.kind == "trait"]) if len(declarations) == 1 else None

    @cached_property
    def _root_context(self) -> Function:
        return self.make_context(("crate",))

    def _select_preferred(self, functions: list[Function], user: Function, *, strict: bool = False) -> list[Function]:
        """Prefer inherent functions, then those of traits in scope; unless `strict`, fall back to all."""
        if len(functions) == 1 and not strict:
            return functions
        inherent = [function for function in functions if function.owner.kind == "impl" and not function.trait]
        in_scope = (f for f in functions if not (trait := self.get_trait(f)) or self.is_trait_in_scope(trait, user))
        return inherent or list(in_scope) or ([] if strict else functions)

    def _find_associated_functions(self, type_: Node, function_name: str, user: Function) -> list[Function]:
        declarations = self._get_declarations(function_name)
        if type_.text.partition("::")[0] in user.generic_names:
            traits = self._find_bound_traits(user)
            return [f for f in declarations if self.get_trait(f) in traits] or [
                f for f in declarations if not f.in_vstd
            ]
        by_type, key = self._get_impl_functions(function_name), self._get_type_key(type_)
        functions = [
            function
            for function in by_type.get(key, ())
            if types.unify_types(
                self.resolve_type(function.self_type, function, user), type_, function.generic_names, {}
            )
        ] or [function for function in by_type.get(_BLANKET, ()) if not function.in_vstd]
        if len(functions) > 1 and (definition := self.resolve_path(type_.text, Namespace.TYPE, user)):
            # The key of a vstd type is its name, which types in several modules share.
            functions = [f for f in functions if not f.in_vstd or self.get_self_type(f) == definition] or functions
        if not functions and self._may_get_from_macro(key, function_name):
            functions = [f for f in declarations if not f.body and not f.in_vstd]  # stands for a macro's impl
        overridden = set(map(self.get_trait, functions))
        defaults = (f for f in declarations if not f.in_vstd and self.get_trait(f) not in overridden)
        implemented = self._implemented_traits
        return functions + [f for f in defaults if any((k, self.get_trait(f)) in implemented for k in (key, _BLANKET))]

    def _find_bound_traits(self, user: Function) -> set[Definition | None]:
        words = set(re.findall(r"\w+(?:::\w+)*", " ".join(node.text for node in get_bound_nodes(user))))
        return {self.resolve_path(word, Namespace.TYPE, user) for word in words}

    def implements_trait(self, type_: Node, member: Function, user: Function) -> bool:
        """Return whether `type_` has the trait of `member`, for a type parameter by a bound of `user`."""
        if type_.text in user.generic_names:
            return self.get_trait(member) in self._find_bound_traits(user)
        return (self._get_type_key(type_), self.get_trait(member)) in self._implemented_traits

    def may_satisfy_bound(self, type_: Node, bound: str, declarer: Function, user: Function) -> bool:
        """Return False if `type_` in `user` certainly lacks the trait `bound`, which is written in `declarer`."""
        trait = self.resolve_path(bound, Namespace.TYPE, declarer)
        if type_.text in user.generic_names:
            traits = filter(None, self._find_bound_traits(user))
            supertraits = (Impl(other.node).header for other in traits if other.node.kind == "trait")
            return any(get_last_segment(bound) in header.text for header in (*get_bound_nodes(user), *supertraits))
        if not trait or trait.kind != "trait" or trait.path[0] != "crate":
            return True
        key, members = self._get_type_key(type_), get_members(trait.node)
        if any(self._may_get_from_macro(key, member.text) for member in members):
            return True
        return any((other, trait) in self._implemented_traits for other in (key, _BLANKET))

    def _may_get_from_macro(self, key: TypeKey, function_name: str) -> bool:
        is_named = (
            key.name in self.macro_argument_names if isinstance(key, Definition) else key in self.macro_declared_names
        )
        return is_named and function_name in self.macro_declared_names

    def _get_declarations(self, function_name: str) -> list[Function]:
        return self._get_impl_functions(function_name).get("Self", [])

    def _get_impl_functions(self, function_name: str) -> dict[TypeKey, list[Function]]:
        """Return the associated functions of that name by self type; trait declarations are under `Self`."""
        if function_name not in self._impl_functions:
            by_type = defaultdict(list)
            for function in (*self.find_own_functions(function_name), *self.find_vstd_functions(function_name)):
                if function.owner:
                    by_type[self._get_self_type_key(function)].append(function)
            self._impl_functions[function_name] = dict(by_type)
        return self._impl_functions[function_name]

    def _get_self_type_key(self, function: Function) -> TypeKey:
        written = types.strip_references(function.self_type)
        if function.owner.kind == "trait":
            return "Self"
        if written.text in function.generic_names:
            return _BLANKET
        return (
            types.get_type_name(written)
            if function.in_vstd
            else self._get_type_key(self.resolve_type(written, function))
        )

    def _get_type_key(self, type_: Node) -> TypeKey:
        return self.find_type(type_.text) or types.get_type_name(type_)

    @cached_property
    def _implemented_traits(self) -> set[tuple[TypeKey, Definition | None]]:
        impls = (self.make_context(item.module, item.node) for item in self.items if item.node.kind == "impl")
        return {(self._get_self_type_key(impl), self.get_trait(impl)) for impl in impls if impl.trait}

    def get_trait(self, function: Function) -> Definition | None:
        """Return the trait that declares `function`, or that its impl implements."""
        path = function.owner.text if function.owner.kind == "trait" else function.trait.text
        return self.resolve_path(path, Namespace.TYPE, function) if path else None

    def get_self_type(self, function: Function) -> Definition | None:
        """Return the datatype whose impl holds `function`."""
        written = types.strip_references(function.self_type)
        own = None if function.in_vstd else self.find_type(self.resolve_type(written, function).text)
        return own or self.resolve_path(written.text, Namespace.TYPE, function)

    def get_trait_declaration(self, function: Function) -> Function | None:
        """Return the declaration, in a trait outside vstd, of the function that an impl defines."""
        trait = self.get_trait(function) if function.trait else None
        declarations = self._get_declarations(function.name) if trait and trait.path[0] != "vstd" else ()
        return next((declared for declared in declarations if self.get_trait(declared) == trait), None)

    @cached_property
    def _constants_by_name(self) -> dict[str, list[tuple[Node, Function]]]:
        by_name = defaultdict(list)
        for item in self.items:
            if item.node.kind == "const":
                by_name[item.node.text].append((item.node, self.make_context(item.module, item.owner)))
        return dict(by_name)

    def resolve_constant(self, path: str, user: Function, offset: int = -1) -> tuple[Node, Function] | None:
        """Return the free or associated `const` that `path` names, and the context in which its value is read."""
        definition = self.resolve_path(path, Namespace.VALUE, user, offset)
        if definition and definition.kind != "external":
            return (definition.node, self.get_context(definition)) if definition.kind == "const" else None
        if get_last_segment(path) not in self._constants_by_name or not (parts := _split_associated_path(path)):
            return None
        key = self._get_type_key(self.resolve_type(parts[0], user))
        constants = self._constants_by_name[get_last_segment(path)]
        matches = [(node, impl) for node, impl in constants if impl.owner and self._get_self_type_key(impl) == key]
        return matches[0] if len(matches) == 1 else None

    def find_definition(self, kind: str, path: str, user: Function | None = None) -> Node:
        """Return the `datatype`, `alias` or `const` node outside vstd that `path` names in `user`, or NONE.

        Without `user`, `path` must be that of a canonical type, or the name of a constant that is unique.
        """
        if kind != "const":
            definition = (user and self.resolve_path(path, Namespace.TYPE, user)) or self.find_type(path)
            return definition.node if definition and definition.kind == kind and definition.path[0] != "vstd" else NONE
        if user or path.startswith("crate::"):
            constant = self.resolve_constant(path, user or self._root_context)
            return constant[0] if constant else NONE
        constants = self._constants_by_name.get(get_last_segment(path), [])
        is_builtin = types.is_integer(types.make_type(path.rpartition("::")[0]))
        return constants[0][0] if len(constants) == 1 and not is_builtin else NONE

    def get_contract(self, function: Function) -> Contract:
        if function not in self._contracts:
            self._contracts[function] = self._build_contract(function)
        return self._contracts[function]

    def _build_contract(self, function: Function) -> Contract:
        result = Parameter(function.result).pattern if function.result else NONE
        requires, ensures = function.get_clauses("requires"), function.get_clauses("ensures")
        if declared := self.get_trait_declaration(function):
            inherited = self.get_contract(declared)
            result = result or inherited.result
            own_names = get_parameter_names(function) + get_bound_names(result)
            declared_names = get_parameter_names(declared) + get_bound_names(inherited.result)
            renaming = dict(zip(declared_names, map(make_name, own_names), strict=False))
            requires += [
                substitute_names(self.translate_term(c, declared, function), renaming) for c in inherited.requires
            ]
            ensures += [
                substitute_names(self.translate_term(c, declared, function), renaming) for c in inherited.ensures
            ]
        for value in function.get_clauses("returns"):
            result = result or Node("bind", "returned")
            ensures.append(build_term("$0 == $1", result.text, value))
        return Contract(tuple(map(strip_grouping, requires)), tuple(map(strip_grouping, ensures)), result)

    def find_lemmas_about(self, names: Collection[str]) -> list[Function]:
        """Return the proof functions whose postconditions mention any of `names`, the crate's first."""
        own = [f for f in self.functions if f.mode == "proof"]
        matches = [
            f
            for f in own
            if any(not collect_symbols(clause).isdisjoint(names) for clause in self.get_contract(f).ensures)
        ]
        index = load_index(self.vstd_directory).lemmas
        standard = [lemma for lemma, mentioned in index.items() if not mentioned.isdisjoint(names)]
        return matches + [f for lemma in standard for f in self.find_vstd_functions(lemma) if f.mode == "proof"]

    def get_call_path(self, function: Function, user: Function) -> str:
        """Return a path by which `user` calls `function`."""
        if not function.owner:
            definition = _get_definition(function)
            is_local = definition.module == get_module_path(user) and self.is_in_scope(definition, user)
            return function.name if is_local else self.get_absolute_path(definition, user)
        if function.owner is user.owner:
            return f"Self::{function.name}"
        trait = self.get_trait(function)
        owner = trait if function.owner.kind == "trait" else self.get_self_type(function)
        owner_path = self._get_type_path(owner, user) if owner else function.owner.text
        path = f"{owner_path}::{function.name}"
        if not function.trait or not trait:
            return path
        is_nameable = owner or owner_path.isidentifier()
        if is_nameable and self.is_trait_in_scope(trait, user) and self.resolve_function(path, user) is function:
            return path
        if Impl(function.owner).generics or function.trait.children:
            return f"{self._get_type_path(trait, user)}::{function.name}"
        self_type = format_node(self.resolve_type(function.self_type, function, user))
        return f"<{self_type} as {self._get_type_path(trait, user)}>::{function.name}"

    def _get_type_path(self, definition: Definition, user: Function) -> str:
        return definition.name if self.is_in_scope(definition, user) else self.get_absolute_path(definition, user)

    def can_call(self, function: Function, user: Function) -> bool:
        """Return whether privacy allows `user` to call `function` by the path that `get_call_path` gives."""
        if not is_within(get_module_path(user), get_visibility(function)):
            return False
        if function.owner.kind == "trait" and function.owner is not user.owner and (trait := self.get_trait(function)):
            return self.is_trait_in_scope(trait, user) or trait in self._find_bound_traits(user)
        return bool(function.owner or function.in_vstd or self.find_accessible_path(_get_definition(function), user))

    def can_read_fields(self, type_: Node, user: Function) -> bool:
        """Return False for a struct of another module with a private field, which makes all of it opaque to `user`."""
        definition = self.find_type(types.strip_references(type_).text)
        if not definition or definition.kind != "datatype" or is_within(get_module_path(user), definition.path[:-1]):
            return True
        datatype = Datatype(definition.node)
        _, _, body = datatype.header.text.partition(f"struct {datatype.name}")
        field_count = sum(len(variant.children) for variant in datatype.variants)
        return not re.search(r"[({]", body) or len(re.findall(r"\bpub\b", body)) >= field_count

    def can_unfold(self, function: Function, user: Function) -> bool:
        """Return whether the body of the spec function `function` is visible in `user`, possibly after `reveal`."""
        if function.mode != "spec" or function.body.kind != "block" or function.has_attribute("external_body"):
            return False
        return "open" in function.qualifiers or (bool(function.file) and is_within(user.module, function.module))


def _get_definition(function: Function) -> Definition:
    return Definition("fn", (*get_module_path(function), function.name), offset=function.node.start)


def _get_only(functions: Iterable[Function]) -> Function | None:
    distinct = set(functions)
    return distinct.pop() if len(distinct) == 1 else None


def _borrows_receiver(method: Function) -> bool:
    receiver = Parameter(method.parameters[0])
    return any(node.text.startswith("&") for node in (receiver.pattern, receiver.type_, method.self_type))


def _split_associated_path(path: str) -> tuple[Node, str, str] | None:
    """Split `Type::name` or `<Type as Trait>::name` into the type, the trait's path and the name."""
    qualifier, _, item_name = strip_turbofish(path).rpartition("::")
    type_text, trait_path = (
        qualified.groups("") if (qualified := _QUALIFIED_TYPE.fullmatch(qualifier)) else (qualifier, "")
    )
    try:
        return (parse_type(type_text), trait_path.strip(), item_name) if qualifier else None
    except ParseError:
        return None
