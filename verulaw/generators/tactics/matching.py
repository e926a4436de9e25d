"""Pattern matching modulo casts, references, linear arithmetic and offsets between related sequences."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import product

from verulaw.limits import LIMITS
from verulaw.logic.algebra import get_integer_value, solve_linear, sort_sum, to_polynomial
from verulaw.logic.collection_axioms import get_family
from verulaw.logic.formulas import orient_inequality
from verulaw.logic.sequences import Slice, list_equal_forms
from verulaw.logic.suffix_functions import SuffixFunctions
from verulaw.logic.terms import build_cast, build_parameter_list, get_bound_types, get_callee_path, is_binary
from verulaw.semantics import types
from verulaw.syntax import NONE, Node
from verulaw.syntax.paths import get_last_segment, split_path
from verulaw.syntax.terms import (
    build_term,
    get_bound_names,
    get_free_names,
    make_binary,
    make_name,
    make_number,
    replace_terms,
    substitute_names,
)
from verulaw.syntax.views import Call, Index

Binding = Mapping[str, Node]
_VARIANT_ACCESSOR = re.compile(r"is_([A-Z]\w*|some|none|ok|err)|(?:get|arrow)_([A-Z]\w*_\w+)")


def is_variable(term: Node) -> bool:
    """Return whether `term` is a pattern variable. Their names start with `?`."""
    return term.kind == "name" and term.text[0] == "?"


@lru_cache(maxsize=65536)
def get_variables(pattern: Node) -> frozenset[str]:
    return frozenset(variable for variable in get_free_names(pattern) if variable[0] == "?")


def get_head(key: Node) -> tuple[str, str]:
    """Return the head symbol, which two keys must share for one to match the other."""
    path = get_callee_path(key)
    return ("call", path) if path and path[0] != "?" else (key.kind, key.text)


def strip_binder_sizes(key: Node) -> Node:
    """Return `key` with its bound variables named by position only. Otherwise their names have the binder's size."""
    return substitute_names(key, {v: make_name(f"#{v.partition('.')[2]}") for v in get_free_names(key) if v[0] == "#"})


class TermCanonicaliser:
    """Maps normal terms to keys, which are equal for terms that differ only in notation, and keys back to terms."""

    def __init__(self, suffix_functions: SuffixFunctions) -> None:
        self.suffix_functions = suffix_functions
        self.self_name = "Self"  # the type that `Self` stands for in paths
        self.equal_fields: dict[Node, Node] = {}  # the key that represents each field which equals another
        self._keys: dict[Node, Node] = {}
        self._interned: dict[Node, Node] = {}  # equal keys are one object, so that comparing them ends at the root
        self._terms: dict[Node, Node] = {}
        self._slice_bounds: dict[Node, Node] = {}  # by key, with the casts that make each an `int`

    def get_key(self, term: Node) -> Node:
        if (key := self._keys.get(term)) is None:
            key = self._compute_key(term)
            self._keys[term] = key = self._interned.setdefault(key, key)
            if key not in self._terms or term.size < self._terms[key].size:
                self._terms[key] = term
        return key

    def has_term(self, key: Node) -> bool:
        return key in self._terms

    def get_term(self, key: Node) -> Node:
        """Return a term whose key is `key`. Its integer type may differ from that of other such terms."""
        if key in self._terms:
            return self._terms[key]
        match key:
            case Node("method", _, (base, amount)) if (
                self.suffix_functions.is_application(key) and amount.kind != "lit"
            ):
                return key.with_children((self.get_term(base), build_cast(self.get_term(amount), types.NAT)))
            case Node("method", "subrange", (base, *bounds)):
                return key.with_children((self.get_term(base), *map(self._get_slice_bound, bounds)))
        return key.with_children(map(self.get_term, key.children))

    def _get_slice_bound(self, key: Node) -> Node:
        if key in self._slice_bounds or key.kind == "lit" or is_binary(key, "-"):
            return self._slice_bounds.get(key) or self.get_term(key)
        return build_cast(self.get_term(key), types.INT)

    def _compute_key(self, term: Node) -> Node:
        match term:
            case Node("method", "subrange" | "take" | "skip", (_, *bounds)):
                self._slice_bounds |= {self.get_key(bound): bound for bound in bounds}
            case Node("unary", "&" | "*" | "&mut", (operand,)) | Node("cast", _, (operand, _)):
                return self.get_key(operand)
            case Node("lit") if (value := get_integer_value(term)) is not None:
                return make_number(value)
            case Node("name", path) if "::" in path:
                type_name = "".join(segment for segment in split_path(path)[-2:-1] if segment[0].isupper())
                return make_name((self.self_name if type_name == "Self" else type_name) + get_last_segment(path))
            case Node("call", _, (Node("closure"), *_)):
                return self.get_key(_reduce_application(term))
            case Node("quant" | "closure", _, (parameters, *_, body)):
                renaming = {
                    v: make_name(f"#{term.size}.{index}") for index, v in enumerate(get_bound_names(parameters))
                }
                return Node(term.kind, term.text, (Node("list"), self.get_key(substitute_names(body, renaming))))
        text = term.text.partition("::<")[0] if term.kind == "method" else term.text
        return self._canonicalise_root(Node(term.kind, text, tuple(map(self.get_key, term.children))))

    def _canonicalise_root(self, key: Node) -> Node:
        match key:
            case Node("binary", "===" | "=~=" | "=~~=" | "<==>", sides):
                return Node("binary", "==", sides)
            case Node("binary", ">" | ">="):
                return orient_inequality(key)
            case Node("field") if key in self.equal_fields:
                return self.equal_fields[key]
            case Node("arrow", "Some_0", operands) | Node("method", "get_Some_0" | "arrow_Some_0", operands):
                return Node("method", "unwrap", operands)
            case Node("method", method, (receiver,)) if accessor := _VARIANT_ACCESSOR.fullmatch(method):
                variant, field = accessor.groups("")
                test = f"is {variant[:1].upper()}{variant[1:]}"
                return Node("arrow" if field else "is", field or test, (receiver,))
            case Node("method", "view", (receiver,)):
                return Node("view", "", (receiver,))
            case Node("method", "index" | "spec_index", (receiver, index)):
                return Node("index", "", (receiver, index))
            case Node("method", "first" | "last" as method, (receiver,)):
                return build_term("$0[0]" if method == "first" else "$0[$0.len() - 1]", receiver)
            case Node("method", "add", (left, right)):
                return make_binary("+", left, right)
            case Node("method", "contains", (Node("method", "dom", (map_,)), member)):
                return Node("method", "contains_key", (map_, member))
            case Node("method"):
                return self.suffix_functions.canonicalise_root(key)
        return key


class Matcher:
    """`aliases` maps a key to those known to equal it. `allow_negative_offsets` lets a suffix start at a difference.

    A sequence also matches as a concatenation or a slice of the slices among `known_keys`.
    """

    def __init__(
        self,
        canonicaliser: TermCanonicaliser,
        aliases: Mapping[Node, list[Node]],
        allow_negative_offsets: bool,
        known_keys: Iterable[Node] = (),
        get_type: Callable[[Node], Node] = lambda term: NONE,
    ) -> None:
        self._canonicaliser = canonicaliser
        bounded_keys = (key for key in known_keys if key.text not in ("drop_first", "drop_last"))
        self._slices = list(filter(None, map(Slice.from_term, bounded_keys)))
        self._form_cache: dict[tuple[Node, bool], list[Node]] = {}
        self._aliases, self._get_type = aliases, get_type
        self._allow_negative_offsets = allow_negative_offsets
        self._offset_cache: dict[tuple[Node, Node], list[Node]] = {}
        self._source_cache: dict[tuple[Node, int], list[tuple[Node, Node]]] = {}

    def match_pattern(self, pattern: Node, key: Node, binding: Binding) -> Iterator[Binding]:
        """Yield each extension of `binding` under which `pattern` matches `key`."""
        if not get_variables(pattern):
            if pattern == key or pattern in self._aliases.get(key, ()):
                yield binding
        elif is_variable(pattern):
            if binding.get(pattern.text, key) == key:
                yield {**binding, pattern.text: key}
        elif pattern.kind == key.kind == "closure":
            yield from list(self._match_same_head(pattern, key, binding)) or self._match_closure(pattern, key, binding)
        elif self._canonicaliser.suffix_functions.is_application(pattern):
            operands = self._canonicaliser.suffix_functions.split_application(key, pattern.text)
            for extended in self._match_operands(pattern.children, operands, binding):
                if self._allow_negative_offsets or all(map(self._is_non_negative, extended.values())):
                    yield extended
        elif pattern.kind == key.kind == "index" and not get_variables(Index(pattern).operand):
            for index in self._translate_index(Index(key), Index(pattern).operand):
                yield from self.match_pattern(Index(pattern).index, index, binding)
        else:
            bindings = list(self._match_same_head(pattern, key, binding))
            if not bindings and get_head(pattern) != get_head(key):
                for alias in self._aliases.get(key, ())[: LIMITS.alias_count]:
                    bindings += self._match_same_head(pattern, alias, binding)
            if not bindings and self._slices and pattern.text in ("+", "subrange"):
                for form in self._list_equal_forms(key, pattern.text == "+"):
                    bindings += self._match_same_head(pattern, form, binding)
            yield from bindings or self._solve_sum(pattern, key, binding)

    def _match_closure(self, pattern: Node, key: Node, binding: Binding) -> Iterator[Binding]:
        """Match the bodies. A pattern variable that is applied to parameters matches any term, as a new closure."""
        get_term = self._canonicaliser.get_term
        closure = get_term(key)
        parameters = {f"#{closure.size}.{index}": item for index, item in enumerate(get_bound_types(closure).items())}
        renaming = {f"#{get_term(pattern).size}.{index}": make_name(name) for index, name in enumerate(parameters)}
        body = substitute_names(pattern.last_child, renaming)
        calls = [call for call in map(Call, body.find("call")) if is_variable(call.callee) and call.arguments]
        calls = [call for call in calls if all(argument.text in parameters for argument in call.arguments)]
        body = replace_terms(body, {call.node: call.callee for call in calls})
        for values in self.match_pattern(body, key.last_child, {}):
            options = {variable: [value] for variable, value in values.items()}
            for call in calls:
                variables = {argument.text: parameters[argument.text] for argument in call.arguments}
                options[call.callee.text] = self._abstract_term(values[call.callee.text], variables)
            for keys in product(*options.values()):
                extended = {**binding, **dict(zip(options, keys, strict=True))}
                if binding.items() <= extended.items() and not any(map(_has_loose_variable, map(get_term, keys))):
                    yield extended

    def _abstract_term(self, key: Node, variables: Mapping[str, tuple[str, Node]]) -> list[Node]:
        """Return the keys of the closures over `variables` that evaluate to `key`, as it is typed and as an `int`."""
        term = self._canonicaliser.get_term(key).rewrite(_reduce_application)
        match term:
            case Node("call", _, (callee, *arguments)) if arguments == [*map(make_name, variables)]:
                if self._get_type(callee).text == "spec_fn":
                    return [self._canonicaliser.get_key(callee)]
        body = substitute_names(term, {variable: make_name(name) for variable, (name, _) in variables.items()})
        head = build_parameter_list(dict(variables.values())), NONE, Node("list")
        closures = [Node("closure", "", (*head, value)) for value in (body, build_cast(body, types.INT))]
        *_, result_type = self._get_type(closures[0]).children or (NONE,)
        may_widen = types.is_integer(result_type) and result_type != types.INT
        return list(map(self._canonicaliser.get_key, closures[: 1 + may_widen]))

    def _list_equal_forms(self, key: Node, is_concatenation: bool) -> list[Node]:
        if (key, is_concatenation) not in self._form_cache:
            self._form_cache[key, is_concatenation] = list_equal_forms(key, self._slices, is_concatenation)
        return self._form_cache[key, is_concatenation]

    def _is_non_negative(self, amount: Node) -> bool:
        """Return whether `amount` is a valid suffix offset: it has no negative coefficient, or occurs in a term."""
        subtracts = is_binary(amount, "+", "-") and any(c < 0 for c in to_polynomial(amount).terms.values())
        return not subtracts or self._canonicaliser.has_term(amount)

    def _match_same_head(self, pattern: Node, key: Node, binding: Binding) -> Iterator[Binding]:
        if (pattern.kind, pattern.text, len(pattern.children)) == (key.kind, key.text, len(key.children)):
            yield from self._match_operands(pattern.children, key.children, binding)
            match key:
                case Node("binary", "==" | "!=" | "*", (left, right)) if left != right:
                    yield from self._match_operands(pattern.children, (right, left), binding)

    def _match_operands(
        self, patterns: tuple[Node, ...], keys: tuple[Node, ...], binding: Binding
    ) -> Iterator[Binding]:
        if not patterns:
            yield binding
            return
        for extended in self.match_pattern(patterns[0], keys[0], binding):
            yield from self._match_operands(patterns[1:], keys[1:], extended)

    @staticmethod
    def _solve_sum(pattern: Node, key: Node, binding: Binding) -> Iterator[Binding]:
        """Match a sum with at most one unbound variable: `?i + 1` matches `n` with `?i = n - 1`."""
        if not is_binary(pattern, "+", "-") or len(unbound := get_variables(pattern) - binding.keys()) > 1:
            return
        difference = to_polynomial(substitute_names(pattern, binding)) - to_polynomial(key)
        if not unbound and difference.constant == 0:
            yield binding
        for variable in map(make_name, unbound):
            if solution := solve_linear(difference, variable):
                yield {**binding, variable.text: sort_sum(solution)}

    def _translate_index(self, element: Index, target: Node) -> list[Node]:
        """Return the indices of `element` in the sequence `target`, if the two sequences have a common source."""
        sequence = element.operand
        if target == sequence:
            return [element.index]
        if (target, sequence) not in self._offset_cache:
            offsets = dict.fromkeys(
                sort_sum(make_binary("-", offset, target_offset))
                for target_source, target_offset in self._find_sources(target, LIMITS.sequence_alias_depth)
                for source, offset in self._find_sources(sequence, LIMITS.sequence_alias_depth)
                if source == target_source
            )
            self._offset_cache[target, sequence] = sorted(offsets, key=lambda term: term.size)[
                : LIMITS.sequence_offset_count
            ]
        return [sort_sum(make_binary("+", element.index, o)) for o in self._offset_cache[target, sequence]]

    def _find_sources(self, sequence: Node, alias_depth: int) -> list[tuple[Node, Node]]:
        """Return the sequences that `sequence` is built from, each with the offset to add to an index."""
        if (sequence, alias_depth) not in self._source_cache:
            sources = [(sequence, make_number(0))]
            operands = _get_sequence_operands(sequence)
            if operands[1:] and get_family(self._get_type(self._canonicaliser.get_term(sequence))) == "Map":
                del operands[1:]  # `insert` and `remove` shift no keys
            for operand, offset in operands:
                inner_sources = self._find_sources(operand, alias_depth)
                sources += [(source, sort_sum(make_binary("+", offset, inner))) for source, inner in inner_sources]
            for alias in self._aliases.get(sequence, ()) if alias_depth else ():
                sources += self._find_sources(alias, alias_depth - 1)
            self._source_cache[sequence, alias_depth] = list(dict.fromkeys(sources))[: LIMITS.sequence_source_count]
        return self._source_cache[sequence, alias_depth]


def _reduce_application(term: Node) -> Node:
    match term:
        case Node("call", _, (Node("closure", _, (parameters, *_, body)), *arguments)):
            return substitute_names(body, dict(zip(get_bound_names(parameters), arguments, strict=False)))
    return term


def _has_loose_variable(term: Node) -> bool:
    return any(variable[0] == "#" for variable in get_free_names(term))


def _get_sequence_operands(sequence: Node) -> list[tuple[Node, Node]]:
    match sequence:
        case Node("binary", "+", (left, right)):
            return [(left, make_number(0)), (right, build_term("-$0.len()", left))]
        case Node("method", "insert", (base, _, _)):
            return [(base, make_number(0)), (base, make_number(-1))]
        case Node("method", "remove", (base, _)):
            return [(base, make_number(0)), (base, make_number(1))]
        case Node("method", "push" | "update" | "map" | "map_values", (base, *_)) | Node("view", _, (base,)):
            return [(base, make_number(0))]
    return [(slice_.base, slice_.start)] if (slice_ := Slice.from_term(sequence)) else []
