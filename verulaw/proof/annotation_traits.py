"""The syntactic properties of an annotation that decide how it is pooled and checked."""

import re
from functools import lru_cache

from verulaw.project.crate import Crate
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.syntax import NONE, Function, Node, format_node
from verulaw.syntax.terms import get_bound_names
from verulaw.syntax.views import Binary, Call, Let

_SEPARATE_PROVERS = ("nonlinear_arith", "bit_vector", "integer_ring")
_FIELD_ACCESS = re.compile(r"(?<!\.)\.\w+\b(?!\(|::)")


@lru_cache(maxsize=16384)  # every round's pool repeats most of the previous one
def get_identifiers(annotation: Annotation) -> frozenset[str]:
    """Return the identifier and keyword tokens of the text, and `v[]` for each `v` whose elements it reads."""
    return _read_identifiers(annotation.text)


@lru_cache(maxsize=16384)
def get_used_names(annotation: Annotation) -> frozenset[str]:
    """Return `get_identifiers(annotation)` without the fields, which name no declaration."""
    return _read_identifiers(_FIELD_ACCESS.sub(".", annotation.text))


def _read_identifiers(text: str) -> frozenset[str]:
    tokens = re.findall(r"(\w+)([\[@]?)", text)
    return frozenset(name for name, _ in tokens) | {f"{name}[]" for name, accessor in tokens if accessor}


def get_declared_names(annotation: Annotation) -> list[str]:
    """Return the results of `get_identifiers` that compile only if `annotation` is present.

    A type ascription counts as declaring the variable whose type it fixes.
    """
    if annotation.kind is AnnotationKind.ITERATOR:
        return [annotation.text]
    term = annotation.get_term()
    match _get_ascribed_term(term):
        case Node("name", name):
            return [name]
        case Node("view", _, (Node("name", name),)):
            return [f"{name}[]"]
    return get_bound_names(Let(term).pattern) if term.kind == "let" else [term.text] if term.kind == "fn" else []


def find_contract_owner(crate: Crate, annotation: Annotation) -> Function | None:
    """Return the function of `crate` whose `requires` or `ensures` gains `annotation`, if there is one."""
    if annotation.kind not in (AnnotationKind.REQUIRES, AnnotationKind.ENSURES):
        return None
    function = crate.find_function_at(annotation.file, annotation.start)
    return function if function and function.node.start == annotation.start else None


def uses_separate_prover(annotation: Annotation) -> bool:
    """Return whether Verus checks `annotation` in a query of its own, which no activation literal affects."""
    return "by" in get_identifiers(annotation) and not get_identifiers(annotation).isdisjoint(_SEPARATE_PROVERS)


def divides_nonlinearly(annotation: Annotation) -> bool:
    """Return whether `annotation` passes a quotient or a remainder to `nonlinear_arith`."""
    operations = annotation.get_term().find("binary", "raw") if "nonlinear_arith" in get_identifiers(annotation) else ()
    return any("/" in operation.text or "%" in operation.text for operation in operations)


def is_variable_measure(annotation: Annotation) -> bool:
    """Return whether the measure `annotation` is a single variable, which may be of a datatype."""
    return [component.kind for component in annotation.get_term().children] == ["name"]


def equates_call(annotation: Annotation) -> bool:
    """Return whether `annotation` has no quantifier or disjunction, and equates a value with a term that has a call."""
    term = annotation.get_term()
    operations = list(map(Binary, term.find("binary")))
    if term.find("quant", "closure") or any(operation.operator == "||" for operation in operations):
        return False
    right_sides = (operation.right for operation in operations if operation.operator in ("==", "===", "=~="))
    return any(len(call.children) > 1 for side in right_sides for call in side.find("call", "method"))


def quantifies_call(annotation: Annotation) -> bool:
    """Return whether `annotation` has a quantifier about a call, which the solver has to unfold for each instance."""
    calls = (call for quantifier in annotation.get_term().find("quant") for call in quantifier.find("call"))
    return any(Call(call).callee.text != "old" for call in calls)


def bounds_elements(annotation: Annotation) -> bool:
    """Return whether `annotation` is a `forall` that compares one element with scalars. Its instances add no term."""
    term = annotation.get_term()
    reads = term.find("index")
    outermost = {format_node(read) for read in reads if not any(read in other.children for other in reads)}
    has_call = any(call.text != "len" for call in term.find("call", "method"))
    return term.text == "forall" and len(term.find("quant")) == len(outermost) == 1 and not has_call


def is_quantified(annotation: Annotation) -> bool:
    return not get_identifiers(annotation).isdisjoint(("forall", "exists"))


def is_let_statement(annotation: Annotation) -> bool:
    return annotation.get_term().kind == "let"


def is_choose_binding(annotation: Annotation) -> bool:
    """Return whether it is `let x = choose ..`. Its terms trigger quantifiers, so only its value is guarded."""
    match annotation.get_term():
        case Node("let", "", (Node("bind"), Node("none"), Node("quant", "choose"), _)):
            return True
    return False


def is_type_ascription(annotation: Annotation) -> bool:
    return bool(_get_ascribed_term(annotation.get_term()))


def is_conditional_block(annotation: Annotation) -> bool:
    return annotation.opens_block and annotation.get_term().kind == "if"


def is_use_declaration(annotation: Annotation) -> bool:
    """Return whether `annotation` imports names, which `broadcast use` does not."""
    term = annotation.get_term()
    return (term.kind, term.text) == ("item", "use") and "broadcast" not in get_identifiers(annotation)


def get_hidden_path(annotation: Annotation) -> str:
    """Return the path in the step `hide(path);`, and an empty string for any other annotation."""
    match annotation.get_term():
        case Node("call", _, (Node("name", "hide"), hidden)):
            return hidden.text
    return ""


def get_function_mode(annotation: Annotation) -> str:
    """Return the mode of the function that `annotation` declares, or an empty string if it declares none."""
    term = annotation.get_term()
    return Function(term).mode if term.kind == "fn" else ""


def format_for_exec_code(step: Annotation, text: str) -> str:
    """Return `text`, which is that of `step` or a variant of it, with `ghost` after the `let` that needs one."""
    return "let ghost" + text.removeprefix("let") if is_let_statement(step) and not step.get_term().text else text


def _get_ascribed_term(step: Node) -> Node:
    """Return the term whose type `let _: Seq<u8> = v@;` or `assert(v@ =~= Seq::<u8>::empty());` fixes, or NONE."""
    match step:
        case Node("let", _, (Node("wild"), type_, value, _)) if type_:
            return value
        case Node("assert", "", (Node("binary", "=~=", (left, right)), _, Node("none"))):
            path = (Call(right).callee if right.kind == "call" else right).text
            if "::<" in path and (path.endswith(">::empty") or path.startswith("None::<")):
                return left
    return NONE
