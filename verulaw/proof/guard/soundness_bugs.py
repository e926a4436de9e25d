"""The soundness bugs of Verus that proof text can reach: each construct, and the first release that fixes it.

Each detector over-approximates its bug on the syntax tree. Names are matched by spelling, through the crate's
aliases and macros, so a detector can reject a harmless use but does not depend on name resolution.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from verulaw.project.crate import Crate
from verulaw.proof.equivalence import normalise_syntax, strip_parentheses
from verulaw.proof.ghost import WORD, get_callee_identifier, get_last_segment, get_root_variable
from verulaw.proof.guard.forms import MUTATING_METHOD, try_parse_block
from verulaw.proof.guard.reachability import ItemContext, get_crate_index
from verulaw.proof.outline import find_changed_items
from verulaw.syntax import Function, Node
from verulaw.syntax.items import Parser
from verulaw.syntax.terms import get_bound_names, get_free_names
from verulaw.syntax.tokens import END
from verulaw.syntax.type_parser import INTEGER_TYPES
from verulaw.syntax.views import Arm, Cast, Closure, Datatype, Jump, Let, Match, Parameter
from verus_runner.releases import Release

_FLOAT = re.compile(r"\bf(?:32|64)\b|\d_?f(?:32|64)\b|(?<![\w.])\d[\d_]*(?:\.\d|[eE][-+]?\d)|\bspec_literal_decimal\b")
_SIGNED_CONST_PARAMETER = re.compile(rb"[<,]\s*const\s+\w+\s*:\s*(?!(?:u\d+|usize|bool|char)\b)\w")
_GHOST_FIELD = re.compile(r"[{(,] ?(?:#\[[^]]*\] ?)*(?:pub(?:\(\w+\))? ?)?ghost\b")
_UNTRANSLATED_OPERATOR = re.compile(r"[/%]|(?:^|[^\w)\] ]|\b(?:if|match)\b) ?-(?! ?[>\d])")
_EQUALITY_OPERATORS = frozenset({"==", "===", "=~=", "=~~=", "!=", "!==", "!~=", "!~~="})
_EQUALITY_FUNCTIONS = frozenset({"ext_equal", "ext_equal_deep", "spec_eq", "equal"})
_SEPARATE_PROVERS = ("nonlinear_arith", "bit_vector")
_PROVER_BUILTINS = ("assert_nonlinear_by", "assert_bitvector_by", "assert_bit_vector")


@dataclass(frozen=True)
class SoundnessBug:
    construct: str
    fixed_in: Release
    is_use: Callable[[Node, ItemContext], object]

    def describe_rejection(self, release: Release, detail: str = "") -> str:
        return f"Verus {release} is unsound for {self.construct}{detail}; Verus {self.fixed_in} or later allows it"


@dataclass(frozen=True)
class BugUse:
    bug: SoundnessBug
    file: str
    node: Node  # in the changed text


def _names_any(*names: str) -> Callable[[Node, ItemContext], bool]:
    return lambda node, context: not context.index.get_words(node).isdisjoint(names)


def _uses_compute(node: Node, context: ItemContext) -> bool:
    if node.kind == "assert":
        return node.text.startswith("compute")
    words = context.index.get_words(node)
    is_in_tokens = "by" in words and not words.isdisjoint(("compute", "compute_only"))
    return is_in_tokens or not words.isdisjoint(("assert_by_compute", "assert_by_compute_only"))


def _has_refutable_pattern(node: Node, context: ItemContext) -> bool:
    """rustc omits uninhabited variants from exhaustiveness, but a ghost field can hold a value of any type."""
    if node.kind not in ("let", "param", "match"):
        return False
    datatypes = [Datatype(item) for item in context.index.items if item.kind == "datatype"]
    if not any(_GHOST_FIELD.search(datatype.header.text) for datatype in datatypes):
        return False
    enums = [datatype for datatype in datatypes if re.search(rf"\benum {datatype.name}\b", datatype.header.text)]
    variant_sets = [{"Some", "None"}, {"Ok", "Err"}, *({variant.text for variant in enum.variants} for enum in enums)]
    structs = {"Ghost", "Tracked", *(datatype.name for datatype in datatypes)}.difference(*variant_sets)

    def is_irrefutable(pattern: Node) -> bool:
        return all(get_last_segment(part.text) in structs for part in pattern.find("variant", "record", "raw"))

    if node.kind != "match":
        pattern = Let(node).pattern if node.kind == "let" else Parameter(node).pattern
        return not is_irrefutable(pattern) and not (node.kind == "let" and Let(node).else_branch)
    patterns = [Arm(arm).pattern for arm in Match(node).arms if not Arm(arm).guard]
    covered = {get_last_segment(pattern.text) for pattern in patterns if all(map(is_irrefutable, pattern.children))}
    same_enum = [variants for variants in variant_sets if variants & covered]
    return not any(map(is_irrefutable, patterns)) and not (same_enum and all(map(covered.issuperset, same_enum)))


def _equates_closures(node: Node, context: ItemContext) -> bool:
    """Closures that differ only in their parameter types are one SMT value, so equality leaks across types.

    A parameter of one of the user's functions is an opaque value of one type, so it may be compared.
    """
    if node.kind in ("binary", "chain") and not _EQUALITY_OPERATORS.isdisjoint(node.text.split()):
        operands = (operand for operand in node.children if not context.is_user_parameter(operand))
        return any(context.may_be_closure(operand, includes_generics="~" in node.text) for operand in operands)
    if get_callee_identifier(node) in _EQUALITY_FUNCTIONS:
        return any(context.may_be_closure(operand, includes_generics=True) for operand in node.children)
    if node.kind != "closure" or get_free_names(Closure(node).body).isdisjoint(
        get_bound_names(Closure(node).parameter_list)
    ):
        return False
    if "Integer" in context.get_reachable_words(context.item):  # one generic closure can have two integer types
        return True
    types, shape = _get_closure_signature(node)
    others = (_get_closure_signature(other) for other in context.index.closures)
    return any(other_shape == shape and other_types != types for other_types, other_shape in others)


def _get_closure_signature(closure: Node) -> tuple[list[Node], Node]:
    """Return the parameter types, and the body with parameters numbered and parameter-free subterms removed."""
    parameter_list = Closure(closure).parameter_list
    names = get_bound_names(parameter_list)

    def abstract_term(node: Node) -> Node:
        if node.kind == "name" and node.text in names:
            return Node("name", str(names.index(node.text)))
        if node.kind in ("cast", "block", "stmt") and node.children:
            return abstract_term(Cast(node).operand if node.kind == "cast" else node.last_child)
        is_constant = get_free_names(node).isdisjoint(names)
        return Node("hole") if is_constant else node.with_children(map(abstract_term, node.children))

    types = [Parameter(parameter).type_ for parameter in parameter_list.children]
    return types, abstract_term(normalise_syntax(Closure(closure).body))


def _has_side_effect(root: Node, context: ItemContext) -> bool:
    return any(
        node.kind in ("assign", "jump")
        or (node.kind, node.text) == ("unary", "&mut")
        or (node.kind == "raw" and re.search(r"(?<![=!<>~])=(?![=>~])|&mut\b", node.text))
        or any(
            MUTATING_METHOD.fullmatch(word) or word in context.index.mutators for word in context.index.get_words(node)
        )
        for node in root.walk()
    )


def _mutates_in_separate_query(node: Node, context: ItemContext) -> bool:
    if node.kind == "assert":
        return node.text in _SEPARATE_PROVERS and _has_side_effect(node, context)
    words = context.index.get_words(node)
    is_in_tokens = node.kind == "raw" and not words.isdisjoint(_SEPARATE_PROVERS) and _has_side_effect(node, context)
    return is_in_tokens or not words.isdisjoint(_PROVER_BUILTINS)


def _mutates_in_type_invariant_use(node: Node, context: ItemContext) -> bool:
    if node.kind == "call":
        function, *arguments = node.children
        is_target = any("use_type_invariant" in context.index.get_words(part) for part in function.walk())
        return is_target and any(_has_side_effect(argument, context) for argument in arguments)
    is_in_tokens = node.kind in ("raw", "macro") and "use_type_invariant" in context.index.get_words(node)
    return is_in_tokens and _has_side_effect(node, context)


def _may_pass_negative_const(node: Node, context: ItemContext) -> bool:
    if node.kind in ("lit", "binary", "chain", "unary", "assign"):
        return False
    arguments = node.text if node.kind in ("raw", "type") else node.text.partition("<")[2]
    if not arguments or not context.index.search_sources(_SIGNED_CONST_PARAMETER):
        return False
    return bool(re.search(r"-(?!>)|[{!]", arguments)) or not context.index.constants.isdisjoint(WORD.findall(arguments))


def _has_float_in_bit_vector(node: Node, context: ItemContext) -> bool:
    is_assertion = (node.kind, node.text) == ("assert", "bit_vector")
    if not is_assertion and not (
        node.kind in ("attr", "raw", "macro") and "bit_vector" in context.index.get_words(node)
    ):
        return False
    return any(map(_FLOAT.search, context.get_reachable_texts(node if is_assertion else context.item)))


def _mixes_float_widths(node: Node, context: ItemContext) -> bool:
    if not (_FLOAT.search(node.text) or "ieee_" in node.text) or '"' in node.text:
        return False
    return all(context.index.search_sources(re.compile(width)) for width in (rb"f32\b", rb"f64\b"))


def _has_untranslated_operator(node: Node, context: ItemContext) -> bool:
    """`verus!` does not translate the arguments of a plain macro, where `-`, `/` and `%` keep machine types."""
    if node.kind != "macro":
        return False
    rules = " ".join(context.index.macro_rules.get(get_last_segment(node.text), ()))
    if "verus_proof" in rules or not (rules or get_last_segment(node.text) == "matches"):
        return False
    operations = (part for part in node.find("unary", "binary") if any(child.kind != "lit" for child in part.children))
    return any((part.kind, part.text) == ("unary", "-") or part.text in ("/", "%") for part in operations) or any(
        map(_UNTRANSLATED_OPERATOR.search, [rules, *(part.text for part in node.find("raw"))])
    )


def _declares_unchecked_datatype(node: Node, context: ItemContext) -> bool:
    if node.kind not in ("datatype", "alias"):
        return False
    element_types = (element for array in node.find("type") if array.text == "[;]" for element in array.children[:1])
    return any(element.text not in (*INTEGER_TYPES, "bool", "char") for element in element_types)


def _declares_ghost_mutable_reference(node: Node, context: ItemContext) -> bool:
    is_candidate = node.kind == "datatype" and _GHOST_FIELD.search(Datatype(node).header.text)
    return bool(is_candidate) and "mut" in context.get_reachable_words(node)


def _has_type_dependent_measure(node: Node, context: ItemContext) -> bool:
    """The callee's measure is evaluated at the caller's type arguments, which differ in polymorphic recursion."""
    if (node.kind, node.text) != ("clause", "decreases") or not context.function or not context.function.generic_names:
        return False
    function, generics = context.function, set(context.function.generic_names)
    if node not in function.clauses.children or not node.find("call", "method"):
        return False
    own_words = {word for part in node.walk() for word in context.index.get_words(part)}
    if own_words.isdisjoint(generics) and context.get_reachable_words(node).isdisjoint(context.index.trait_functions):
        return False
    calls = [call for call in function.body.find("call", "method") if get_callee_identifier(call) == function.name]
    return not calls or any(_may_change_type_arguments(call, function) for call in calls)


def _may_change_type_arguments(call: Node, function: Function) -> bool:
    first, *arguments = call.children
    path, arguments = (first.text, arguments) if call.kind == "call" else (call.text, [first, *arguments])
    if "<" in path:
        return WORD.findall(path.partition("<")[2]) != [word.text for word in function.generics.children]
    return any(
        [get_root_variable(argument)] != get_bound_names(parameter)
        for parameter, argument in zip(function.parameters, arguments, strict=False)
        if any(part.text in function.generic_names for part in parameter.walk())
    )


def _calls_through_associated_type(node: Node, context: ItemContext) -> bool:
    match = node.kind == "name" and re.match(r"<*(\w+)(?: as [^>]*>)?::[A-Z]\w*(?:::[a-z]| as )", node.text)
    return bool(match and context.function and match[1] in context.function.generic_names)


def _specifies_trait_method_call(node: Node, context: ItemContext) -> bool:
    if get_callee_identifier(node) not in ("call_ensures", "call_requires", "ensures", "requires"):
        return False
    paths = [strip_parentheses(child).text for child in node.children]
    return any("::" in path and get_last_segment(path) in context.index.trait_functions for path in paths)


def _changes_isolation_of_labelled_break(node: Node, context: ItemContext) -> bool:
    if node.kind != "attr" or "loop_isolation" not in node.text:
        return False
    return any(Jump(jump).label for jump in context.item.find("jump"))


def _collides_with_module_path(node: Node, context: ItemContext) -> bool:
    is_nested = node.kind == "fn" and node is not context.item and context.item.kind == "fn"
    return is_nested and any((item.kind, item.text) == ("mod", context.item.text) for item in context.index.items)


def _binds_generated_name(node: Node, context: ItemContext) -> bool:
    return node.kind == "bind" and node.text.startswith(("VERUS_", "verus_tmp"))


def _make_bug(month: int, day: int, construct: str, is_use: Callable[[Node, ItemContext], object]) -> SoundnessBug:
    return SoundnessBug(construct, Release(2026, month, day), is_use)


COMPUTE = _make_bug(11, 22, "`by (compute)`", _uses_compute)
# Decided by `literal_types`, since it needs rustc's type inference.
GHOST_TYPE_INFERENCE = _make_bug(12, 6, "ghost code that determines an executable type", lambda node, context: False)
SOUNDNESS_BUGS = (
    _make_bug(8, 2, "`loop_isolation` around a labelled `break`", _changes_isolation_of_labelled_break),
    _make_bug(8, 23, "a pattern that omits a variant", _has_refutable_pattern),
    _make_bug(10, 4, "`tracked_union_prefer_right`", _names_any("tracked_union_prefer_right")),
    _make_bug(10, 4, "extensional equality of closures", _equates_closures),
    _make_bug(10, 4, "a datatype that may recur through an array", _declares_unchecked_datatype),
    _make_bug(10, 18, "an assignment inside `by (nonlinear_arith)` or `by (bit_vector)`", _mutates_in_separate_query),
    _make_bug(10, 18, "a side effect inside `use_type_invariant(..)`", _mutates_in_type_invariant_use),
    _make_bug(10, 18, "`signed_min`", _names_any("signed_min")),
    _make_bug(10, 18, "a const generic argument that may be negative", _may_pass_negative_const),
    _make_bug(10, 18, "a float under `bit_vector`", _has_float_in_bit_vector),
    _make_bug(10, 18, "`-`, `/` or `%` in a macro that `verus!` does not translate", _has_untranslated_operator),
    _make_bug(10, 18, "a call through an associated type", _calls_through_associated_type),
    _make_bug(10, 26, "float operations in a crate with both `f32` and `f64`", _mixes_float_widths),
    _make_bug(11, 2, "a function nested in a function that is named like a module", _collides_with_module_path),
    _make_bug(11, 2, "a variable that is named like one that `verus!` generates", _binds_generated_name),
    COMPUTE,
    _make_bug(11, 22, "a `decreases` clause that depends on changing type arguments", _has_type_dependent_measure),
    _make_bug(11, 22, "a ghost field that holds a mutable reference", _declares_ghost_mutable_reference),
    _make_bug(11, 29, "`call_ensures` or `call_requires` of a trait method", _specifies_trait_method_call),
    GHOST_TYPE_INFERENCE,
    _make_bug(12, 13, "`dyn` types in proofs", _names_any("dyn")),
    _make_bug(12, 20, "`integer_ring`", _names_any("integer_ring")),
)


def find_uses(root: Node, context: ItemContext, release: Release) -> Iterator[tuple[SoundnessBug, Node]]:
    """Yield each node under `root` that uses a construct for which `release` is unsound."""
    bugs = [bug for bug in SOUNDNESS_BUGS if release < bug.fixed_in]
    for node in filter(None, root.walk()):
        parts = [node, *(part for block in _parse_macro_blocks(node) for part in block.walk())]
        yield from ((bug, node) for bug in bugs if any(bug.is_use(part, context) for part in parts))


def _parse_macro_blocks(node: Node) -> Iterator[Node]:
    """Yield the blocks in `node` if it is the unparsed contents of a macro such as `calc!`, nested ones included."""
    if node.kind != "raw" or "{" not in node.text[1:]:
        return
    parser = Parser(node.text.encode())
    while parser.op is not END:
        if parser.op == "{" and parser.position and (block := try_parse_block(parser)):
            yield block
            yield from (nested for raw in block.find("raw") for nested in _parse_macro_blocks(raw))
        else:
            parser.take()


def find_new_uses(before: Crate, after: Crate, release: Release) -> Iterator[BugUse]:
    """Yield the uses in `after` beyond those that the same item has in `before`."""
    index = get_crate_index(after)
    for file in (file for file in after.modules if after.files[file] != before.files[file]):
        for old, new in find_changed_items(before.get_tree(file), after.get_tree(file)):
            uses = list(find_uses(new.node, ItemContext(index, new.node, new.owner, is_new=not old), release))
            old_uses = find_uses(old.node, ItemContext(index, old.node, old.owner), release) if old and uses else ()
            added = Counter((bug, normalise_syntax(node)) for bug, node in uses)
            added.subtract((bug, normalise_syntax(node)) for bug, node in old_uses)
            yield from (BugUse(bug, file, node) for bug, node in uses if added[bug, normalise_syntax(node)] > 0)
