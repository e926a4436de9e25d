"""Typed views of syntax nodes. Code outside `syntax` reads a node's children through these, not by position."""

from typing import ClassVar

from verulaw.syntax.tree import Node


class NodeView:
    """Names for the children of a node whose kind is one of `kinds`."""

    __slots__ = ("node",)
    kinds: ClassVar[tuple[str, ...]]

    def __init__(self, node: Node) -> None:
        assert node.kind in self.kinds, f"{type(self).__name__} cannot view a node of kind `{node.kind}`"
        self.node = node


class _Text:
    def __get__(self, view: NodeView, owner: type) -> str:
        return view.node.text


class _Child:
    def __init__(self, index: int) -> None:
        self._index = index

    def __get__(self, view: NodeView, owner: type) -> Node:
        return view.node.children[self._index]


class _Children:
    def __init__(self, first_index: int, stop_index: int | None = None) -> None:
        self._range = slice(first_index, stop_index)

    def __get__(self, view: NodeView, owner: type) -> tuple[Node, ...]:
        return view.node.children[self._range]


class Wrapper(NodeView):
    """A node whose first child is its operand: `(a)`, `#[trigger] a`, `a@`, `a?`, `a;`, `-a`, `a.b`, `a is V`."""

    kinds = ("paren", "trigger", "view", "try", "stmt", "unary", "field", "arrow", "is", "cast", "matches")
    operand = _Child(0)


class Binary(NodeView):
    """`left OPERATOR right`."""

    kinds = ("binary",)
    operator = _Text()
    left = _Child(0)
    right = _Child(1)


class Assignment(NodeView):
    """`target OPERATOR value`, where the operator is `=` or a compound assignment."""

    kinds = ("assign",)
    operator = _Text()
    target = _Child(0)
    value = _Child(1)


class Cast(NodeView):
    """`operand as type_`."""

    kinds = ("cast",)
    operand = _Child(0)
    type_ = _Child(1)


class Call(NodeView):
    """`callee(arguments)`."""

    kinds = ("call",)
    callee = _Child(0)
    arguments = _Children(1)


class MethodCall(NodeView):
    """`receiver.name(arguments)`; `name` includes any turbofish."""

    kinds = ("method",)
    name = _Text()
    receiver = _Child(0)
    arguments = _Children(1)


class Index(NodeView):
    """`operand[index]`."""

    kinds = ("index",)
    operand = _Child(0)
    index = _Child(1)


class Matches(NodeView):
    """`operand matches pattern`."""

    kinds = ("matches",)
    operand = _Child(0)
    pattern = _Child(1)


class IfLet(NodeView):
    """`let pattern = operand` in a condition."""

    kinds = ("iflet",)
    pattern = _Child(0)
    operand = _Child(1)


class Quantifier(NodeView):
    """`forall`, `exists` or `choose`. `parameter_list` and `trigger_list` are `list` nodes."""

    kinds = ("quant",)
    keyword = _Text()
    parameter_list = _Child(0)
    trigger_list = _Child(1)
    body = _Child(2)


class Closure(NodeView):
    """`|parameters| -> result clauses body`."""

    kinds = ("closure",)
    parameter_list = _Child(0)
    result = _Child(1)
    clause_list = _Child(2)
    body = _Child(3)


class Range(NodeView):
    """`lower..upper` or `lower..=upper`; an omitted bound is NONE."""

    kinds = ("range",)
    operator = _Text()
    lower = _Child(0)
    upper = _Child(1)


class Repeat(NodeView):
    """`[element; length]`."""

    kinds = ("repeat",)
    element = _Child(0)
    length = _Child(1)


class FieldInit(NodeView):
    """`name: value` in a struct expression, a record pattern or a datatype."""

    kinds = ("init",)
    name = _Text()
    value = _Child(0)


class Macro(NodeView):
    """`path!(contents)`; `contents` is a `tuple`, `array`, `repeat`, `paren` or `raw` node."""

    kinds = ("macro",)
    path = _Text()
    contents = _Child(0)


class If(NodeView):
    """`if condition then_branch else else_branch`."""

    kinds = ("if",)
    condition = _Child(0)
    then_branch = _Child(1)
    else_branch = _Child(2)


class Match(NodeView):
    """`match scrutinee { arms }`."""

    kinds = ("match",)
    scrutinee = _Child(0)
    arms = _Children(1)


class Arm(NodeView):
    """`pattern if guard => body`."""

    kinds = ("arm",)
    pattern = _Child(0)
    guard = _Child(1)
    body = _Child(2)


class Jump(NodeView):
    """`return`, `break` or `continue`."""

    kinds = ("jump",)
    keyword = _Text()
    label = _Child(0)
    value = _Child(1)


class Assert(NodeView):
    """`assert(condition) by (prover) clauses body`."""

    kinds = ("assert",)
    prover = _Text()
    condition = _Child(0)
    clause_list = _Child(1)
    body = _Child(2)


class AssertForall(NodeView):
    """`assert quantifier implies conclusion by body`."""

    kinds = ("assert_all",)
    quantifier = _Child(0)
    conclusion = _Child(1)
    body = _Child(2)


class Let(NodeView):
    """`let MODE pattern: type_ = value else else_branch;`."""

    kinds = ("let",)
    mode = _Text()
    pattern = _Child(0)
    type_ = _Child(1)
    value = _Child(2)
    else_branch = _Child(3)


class Parameter(NodeView):
    """`MODE pattern: type_`, as a parameter or a function's result."""

    kinds = ("param",)
    mode = _Text()
    pattern = _Child(0)
    type_ = _Child(1)


class Impl(NodeView):
    """An `impl` block or a trait."""

    kinds = ("impl", "trait")
    name = _Text()
    attribute_list = _Child(0)
    header = _Child(1)
    generics = _Child(2)
    trait = _Child(3)
    self_type = _Child(4)
    item_list = _Child(5)


class Module(NodeView):
    """A `mod` item; `item_list` is NONE if the module is in another file."""

    kinds = ("mod",)
    name = _Text()
    attribute_list = _Child(0)
    qualifier_list = _Child(1)
    item_list = _Child(2)


class Datatype(NodeView):
    """A struct, enum or union."""

    kinds = ("datatype",)
    name = _Text()
    header = _Child(0)
    generics = _Child(1)
    variants = _Children(2)


class Constant(NodeView):
    """A `const` or `static` item."""

    kinds = ("const",)
    name = _Text()
    header = _Child(0)
    type_ = _Child(1)
    value = _Child(2)


class Alias(NodeView):
    """A `type` item."""

    kinds = ("alias",)
    name = _Text()
    header = _Child(0)
    generics = _Child(1)
    type_ = _Child(2)


class RawItem(NodeView):
    """An item that is kept as tokens: `use`, `broadcast`, a macro invocation and all others."""

    kinds = ("item",)
    keyword = _Text()
    tokens = _Child(0)


class Attributed(NodeView):
    """An expression or a statement with outer attributes."""

    kinds = ("attributed",)
    attributes = _Children(0, -1)
    target = _Child(-1)
