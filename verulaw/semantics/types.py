"""Types as syntax trees, and operations on them. NONE is an unknown type."""

from collections.abc import Collection, Mapping

from verulaw.syntax import NONE, Node
from verulaw.syntax.paths import get_last_segment
from verulaw.syntax.type_parser import INTEGER_TYPES


def make_type(text: str, *arguments: Node) -> Node:
    return Node("type", text, arguments)


INT, NAT, BOOL, CHAR, USIZE = map(make_type, ("int", "nat", "bool", "char", "usize"))
LITERAL = make_type("{literal}")  # an unsuffixed number, which takes the expected type
SOME_INTEGER = make_type("{integer}")  # a variable whose width only rustc infers
_SEQUENCES = ("Seq", "Vec", "VecDeque", "[]", "[;]")
_STRINGS = ("String", "str")
_POINTERS = ("Box", "Rc", "Arc")
_MAPS = ("HashMap", "BTreeMap", "HashMapWithView")
_SETS = ("HashSet", "BTreeSet", "HashSetWithView")
STANDARD_CRATES = ("vstd", "std", "core", "alloc")
# A type of the crate with one of these names is always written with its absolute path.
STANDARD_TYPE_NAMES = frozenset(
    (*_SEQUENCES, *_STRINGS, *_POINTERS, *_MAPS, *_SETS, "Set", "Map", "ISet", "IMap", "Multiset", "Option", "Result")
)


def is_reference(type_: Node) -> bool:
    return type_.text.startswith("&")


def is_mutable(type_: Node) -> bool:
    return is_reference(type_) and type_.text.endswith("mut")


def strip_references(type_: Node) -> Node:
    """Return the type behind the references and smart pointers of `type_`."""
    while type_.children and (is_reference(type_) or get_type_name(type_) in _POINTERS):
        type_, *_ = type_.children
    return type_


def get_type_name(type_: Node) -> str:
    """Return the name of the type constructor; the whole path for a type of the crate that has a standard name."""
    if "::" not in type_.text:
        return type_.text
    name = get_last_segment(type_.text)
    return type_.text if name in STANDARD_TYPE_NAMES and type_.text.startswith("crate::") else name


def is_integer(type_: Node) -> bool:
    return type_.text in INTEGER_TYPES or type_ in (LITERAL, SOME_INTEGER)


def is_unsigned(type_: Node) -> bool:
    """Return whether `type_` is an unsigned machine integer type, which `nat` is not."""
    return type_.text in INTEGER_TYPES and type_.text.startswith("u")


def is_standard(type_: Node) -> bool:
    """Return whether `type_` is a primitive type or a well-known type of std or vstd."""
    return is_integer(type_) or type_ in (BOOL, CHAR) or get_type_name(type_) in STANDARD_TYPE_NAMES


def is_sequence(type_: Node) -> bool:
    return get_type_name(strip_references(type_)) in _SEQUENCES + _STRINGS


def is_collection(type_: Node) -> bool:
    """Return whether `type_` is a sequence, a `Set` or a `Map`."""
    return is_sequence(type_) or type_.text in ("Set", "Map")


def get_element_type(type_: Node) -> Node:
    """Return the type that indexing a value of `type_` yields."""
    type_ = strip_references(type_)
    match get_type_name(type_), type_.children:
        case (("String" | "str"), _):
            return CHAR
        case (("Map" | "IMap"), (_, element_type)) | (_, (element_type, *_)):
            return element_type
    return NONE


def get_integer_bounds(type_: Node) -> tuple[int, int] | None:
    """Return the minimum and maximum of a machine integer type; `usize` has 64 bits."""
    if type_.text not in INTEGER_TYPES or type_ in (INT, NAT):
        return None
    width = int(type_.text[1:].replace("size", "64"))
    return (0, 2**width - 1) if type_.text[0] == "u" else (-(2 ** (width - 1)), 2 ** (width - 1) - 1)


def get_standard_view_type(type_: Node) -> Node:
    """Return the type of `x@` for the types of std and vstd."""
    type_ = strip_references(type_)
    if is_sequence(type_):
        return make_type("Seq", get_element_type(type_))
    match get_type_name(type_), type_.children:
        case (("Ghost" | "Tracked"), (inner,)):
            return inner
        case (name, (key, value, *_)) if name in _MAPS:
            return make_type("Map", key, value)
        case (name, (member, *_)) if name in _SETS:
            return make_type("Set", member)
    return type_ if is_integer(type_) or type_ in (BOOL, CHAR) or get_type_name(type_) == "Option" else NONE


def get_deep_view_type(type_: Node) -> Node:
    """Return the type of `x.deep_view()` for nested sequences of a primitive type."""
    type_ = strip_references(type_)
    if not is_sequence(type_):
        return type_ if is_integer(type_) or type_ in (BOOL, CHAR) else NONE
    element_type = get_deep_view_type(get_element_type(type_))
    return element_type and make_type("Seq", element_type)


def unify_types(pattern: Node, actual: Node, variables: Collection[str], bindings: dict[str, Node]) -> bool:
    """Bind the type `variables` of `pattern` in `bindings`. References are ignored; an unknown type matches any."""
    pattern, actual = strip_references(pattern), strip_references(actual)
    if not pattern or not actual or "raw" in (pattern.kind, actual.kind):
        return True
    if pattern.text in variables and not pattern.children:
        if actual in (LITERAL, SOME_INTEGER):
            return True
        bound_type = bindings.setdefault(pattern.text, actual)
        return unify_types(bound_type, actual, (), bindings) or (is_integer(bound_type) and is_integer(actual))
    owner, _, member = pattern.text.partition("::")
    if member and owner in bindings and actual.text.endswith(f"::{member}"):  # `A::Item` is not `B::Item`
        return actual.text in (pattern.text, f"{bindings[owner].text}::{member}")
    are_absolute = pattern.text.startswith("crate::") and actual.text.startswith("crate::")
    if get_type_name(pattern) != get_type_name(actual) or (are_absolute and pattern.text != actual.text):
        return False
    return all(unify_types(a, b, variables, bindings) for a, b in zip(pattern.children, actual.children, strict=False))


def instantiate_type(type_: Node, values: Mapping[str, Node]) -> Node:
    if type_.children:
        return type_.with_children(instantiate_type(child, values) for child in type_.children)
    return values.get(type_.text, type_)


def is_known(type_: Node) -> bool:
    """Return whether `type_` is fully inferred, so that it can be printed."""
    return all(part and part not in (LITERAL, SOME_INTEGER) for part in type_.walk())
