"""Translation of patterns to tests and projections, so that a `match` becomes an `if` chain with no bindings."""

from collections.abc import Callable
from typing import NamedTuple

from verulaw.logic.formulas import FALSE, TRUE, build_conjunction, build_disjunction
from verulaw.logic.terms import Inexpressible, get_callee_path, strip_references
from verulaw.semantics import types
from verulaw.semantics.modules import Namespace
from verulaw.semantics.type_inference import Scope, TypeInferrer
from verulaw.syntax import Node
from verulaw.syntax.paths import get_last_segment, split_path
from verulaw.syntax.terms import make_binary, make_name
from verulaw.syntax.views import Call, Datatype, FieldInit

PatternMatch = tuple[Node, dict[str, Node]]  # the condition for a match, and the value of each bound name
_STANDARD_ENUMS = {"Option": {"None": [], "Some": ["0"]}, "Result": {"Ok": ["0"], "Err": ["0"]}}


class Component(NamedTuple):
    term: Node
    type_: Node
    tests: tuple[Node, ...]  # under which the value has this field


def translate_pattern(
    inferrer: TypeInferrer, pattern: Node, value: Node, scope: Scope, by_ref: bool = False
) -> PatternMatch:
    """Match `pattern` against `value`. With `by_ref`, names bind references, as in Rust's default binding mode."""
    match pattern:
        case Node("wild"):
            return TRUE, {}
        case Node("bind", variable):
            return TRUE, {variable: Node("unary", "&", (value,)) if by_ref else value}
        case Node("modified", "&", (inner,)):
            return translate_pattern(inferrer, inner, Node("unary", "*", (value,)), scope)
        case Node("modified" | "paren", modifier, (inner,)):
            return translate_pattern(inferrer, inner, value, scope, by_ref or modifier == "ref")
        case Node("lit" | "unary"):
            return make_binary("==", value, pattern), {}
        case Node("range", op, (low, high)) if low and high:
            return Node("chain", "<= <=" if op == "..=" else "<= <", (low, value, high)), {}
        case Node("or", _, options):
            tests, bindings = zip(*(translate_pattern(inferrer, p, value, scope, by_ref) for p in options), strict=True)
            return build_disjunction(tests), bindings[0]
        case Node("tuple" | "variant" | "record"):
            return _translate_composite(inferrer, pattern, value, scope, by_ref)
    raise Inexpressible


def _translate_composite(
    inferrer: TypeInferrer, pattern: Node, value: Node, scope: Scope, by_ref: bool
) -> PatternMatch:
    type_, variant = inferrer.infer_type(value, scope), get_last_segment(pattern.text)
    if (
        pattern.kind == "variant"
        and not pattern.children
        and inferrer.symbol_table.find_definition("const", pattern.text, inferrer.function)
    ):
        return make_binary("==", value, Node("name", pattern.text)), {}
    if variant in ("Tracked", "Ghost") and len(pattern.children) == 1:
        is_wrapped = get_callee_path(value) in ("Tracked", "Ghost")
        contents = value.last_child if is_wrapped else Node("view", "", (value,))
        return translate_pattern(inferrer, pattern.last_child, contents, scope)
    is_enum = "".join(split_path(pattern.text)[-2:-1])[:1].isupper() or variant in get_variants(inferrer, type_)
    is_struct = not is_enum and (
        pattern.kind == "tuple"
        or variant == "Self"
        or is_struct_type(inferrer, inferrer.resolve_type(types.make_type(pattern.text)))
    )
    operand = strip_references(value)
    tests = [] if is_struct else [reduce_variant_access(inferrer, Node("is", f"is {variant}", (operand,)))]
    bindings: dict[str, Node] = {}
    elements = dict(enumerate(value.children)) if value.kind == "tuple" else {}
    for index, part in enumerate(pattern.children):
        if part.text == "..":
            continue
        field, inner = (part.text, FieldInit(part).value) if part.kind == "init" else (str(index), part)
        projection = Node("field", field, (operand,)) if is_struct else Node("arrow", f"{variant}_{field}", (operand,))
        projection = projection if is_struct else reduce_variant_access(inferrer, projection)
        test, bound = translate_pattern(
            inferrer, inner, elements.get(index, projection), scope, by_ref or types.is_reference(type_)
        )
        tests.append(test)
        bindings |= bound
    return build_conjunction(tests), bindings


def build_matched_value(pattern: Node, convert_other: Callable[[Node], Node]) -> Node:
    """Return the value that matched `pattern`, over its variables. `convert_other` gives any other part."""
    match pattern:
        case Node("bind", variable):
            return make_name(variable)
        case Node("modified" | "paren", _, (inner, *_)):
            return build_matched_value(inner, convert_other)
        case Node("tuple" | "variant", path, parts):
            values = tuple(build_matched_value(part, convert_other) for part in parts)
            if pattern.kind == "tuple":
                return Node("tuple", "", values)
            constructor = make_name("Ghost" if path == "Tracked" else path)
            return Node("call", "", (constructor, *values)) if values else constructor
    return convert_other(pattern)


def is_struct_type(inferrer: TypeInferrer, type_: Node) -> bool:
    datatype = inferrer.symbol_table.find_definition("datatype", type_.text)
    return bool(datatype) and f"struct {datatype.text}" in Datatype(datatype).header.text


def get_struct_fields(inferrer: TypeInferrer, type_: Node) -> list[FieldInit]:
    """Return the fields of `type_`, each with its declared type as `value`; none unless it is a visible struct."""
    if not is_struct_type(inferrer, type_) or not inferrer.symbol_table.can_read_fields(type_, inferrer.function):
        return []
    variants = Datatype(inferrer.symbol_table.find_definition("datatype", type_.text)).variants
    return [FieldInit(field) for variant in variants for field in variant.children]


def list_constructors(inferrer: TypeInferrer, type_: Node) -> list[tuple[Node, list[Node]]]:
    """Return each constructor of the tuple or visible datatype `type_`, applied to `?0`, `?1`, .., with their types."""
    if type_.text == "()":
        return [(Node("tuple", "", tuple(make_name(f"?{i}") for i in range(len(type_.children)))), [*type_.children])]
    datatype = inferrer.symbol_table.find_definition("datatype", type_.text)
    if not datatype or not inferrer.symbol_table.can_read_fields(type_, inferrer.function):
        return []
    constructors = []
    for variant in Datatype(datatype).variants:
        path = type_.text if is_struct_type(inferrer, type_) else f"{type_.text}::{variant.text}"
        fields = {field.text: make_name(f"?{index}") for index, field in enumerate(variant.children)}
        if "0" in fields:
            term = Node("call", "", (make_name(path), *fields.values()))
        else:
            inits = tuple(Node("init", field, (value,)) for field, value in fields.items())
            term = Node("struct", path, inits) if fields else make_name(path)
        constructors.append((term, [inferrer.get_field_type(type_, field, variant.text) for field in fields]))
    return constructors


def list_components(inferrer: TypeInferrer, type_: Node, value: Node) -> list[Component]:
    """Return the fields of `value`, whose `type_` is a tuple, a visible struct or an enum; those of every variant."""
    if variants := get_variants(inferrer, type_):
        return [
            Component(
                Node("arrow", f"{variant}_{field}", (value,)),
                inferrer.get_field_type(type_, field, variant),
                (Node("is", f"is {variant}", (value,)),),
            )
            for variant, fields in variants.items()
            for field in fields
        ]
    fields = [field.name for field in get_struct_fields(inferrer, type_)]
    fields += map(str, range(len(type_.children) if type_.text == "()" else 0))
    return [Component(Node("field", field, (value,)), inferrer.get_field_type(type_, field), ()) for field in fields]


def reduce_variant_access(inferrer: TypeInferrer, access: Node) -> Node:
    """Evaluate `access`, an `is` test or a `->` projection, if its operand is an enum's constructor."""
    value = access.last_child
    path = value.text if value.kind in ("name", "struct") else get_callee_path(value)
    namespace = Namespace.TYPE if value.kind == "struct" else Namespace.VALUE
    definition = inferrer.symbol_table.resolve_path(path, namespace, inferrer.function) if "::" in path else None
    variant = definition.name if definition and definition.kind == "variant" else ""
    if not (variant := variant or next((path for cases in _STANDARD_ENUMS.values() if path in cases), "")):
        return access
    if access.kind == "is":
        return TRUE if (access.text.split()[1] == variant) != access.text.startswith("!") else FALSE
    return get_payloads(value).get(access.text.removeprefix(f"{variant}_"), access)


def get_payloads(value: Node) -> dict[str, Node]:
    """Return the fields of the constructor application `value`, by name or position."""
    if value.kind == "call":
        return {str(index): argument for index, argument in enumerate(Call(value).arguments)}
    return {field.text: FieldInit(field).value for field in value.children}


def get_variants(inferrer: TypeInferrer, type_: Node) -> dict[str, list[str]]:
    """Return the variants of the enum `type_`, each with the names of its fields; none for any other type."""
    type_ = types.strip_references(type_)
    datatype = inferrer.symbol_table.find_definition("datatype", type_.text)
    if not datatype or is_struct_type(inferrer, type_):
        return _STANDARD_ENUMS.get(types.get_type_name(type_), {})
    return {case.text: [field.text for field in case.children] for case in Datatype(datatype).variants}
