"""Ghost declarations that candidates refer to, and clauses about `for` iterators. Minimisation drops unused ones."""

from collections.abc import Iterator, Sequence

from verulaw.analysis.program_facts import find_enclosing_statement
from verulaw.generators.invariants.candidates import build_clause
from verulaw.generators.invariants.iterators import model_iterator
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.rule_context import RuleContext
from verulaw.logic.terms import build_quantifier, get_callee_path
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.semantics import types
from verulaw.syntax import NONE, Node, format_node
from verulaw.syntax.terms import build_term, get_bound_names, make_name
from verulaw.syntax.views import Let

_COLLECTIONS = ("Vec", "VecDeque", "HashSet", "HashMap", "BTreeSet", "BTreeMap")
_CONSTRUCTORS = frozenset(f"{type_}::{name}" for type_ in _COLLECTIONS for name in ("new", "with_capacity"))
_EMPTY_VECTOR = Node("macro", "vec", (Node("array"),))


def declare_ghost_copies(context: RuleContext, loops: Sequence[LoopContext]) -> Iterator[Annotation]:
    for parameter, copy in context.parameter_copies.items():
        value = f"{parameter}@" if types.is_sequence(context.scopes.parameters[parameter]) else parameter
        for statement in context.function.body.children[:1]:
            yield context.build_annotation(AnnotationKind.BEFORE, statement, f"let {copy.text} = {value};", order=-9)
    for loop in loops:
        statement = find_enclosing_statement(context, loop.node.start, loop.node.end)
        if (count := loop.step_count.text) in loop.scope:
            yield context.build_annotation(AnnotationKind.BEFORE, statement, f"let mut {count}: int = 0;", order=-8)
            yield context.build_annotation(AnnotationKind.AFTER, loop.syntax.body.last_child, f"{count} = {count} + 1;")
        for snapshot, place in loop.snapshots.items():
            if elaborated := context.elaborator.elaborate_term(place, loop.scope, loop.scope[snapshot]):
                yield context.build_annotation(
                    AnnotationKind.BEFORE, statement, f"let {snapshot} = {format_node(elaborated)};", order=-8
                )


def declare_types(context: RuleContext, loops: Sequence[LoopContext]) -> Iterator[Annotation]:
    """An invariant cannot use a `Vec::new()` or a `None` until rustc has inferred its type, so assert its value."""
    for declaration in map(Let, context.function.body.find("let")):
        value = declaration.value
        is_empty = value.text == "None" or get_callee_path(value) in _CONSTRUCTORS or value == _EMPTY_VECTOR
        next_loop = next((loop for loop in loops if loop.node.start > declaration.node.start), None)
        if not is_empty or declaration.type_ or not next_loop:
            continue
        for variable in get_bound_names(declaration.pattern):
            if types.is_known(type_ := next_loop.infer_type(make_name(variable))):
                view_type = types.get_standard_view_type(type_)
                arguments = ", ".join(map(format_node, view_type.children))
                text = (
                    f"assert({variable} =~= None::<{arguments}>);"
                    if value.text == "None"
                    else f"assert({variable}@ =~= {view_type.text}::<{arguments}>::empty());"
                )
                yield context.build_annotation(AnnotationKind.AFTER, declaration.node, text)


def describe_iterator(loop: LoopContext) -> Iterator[Annotation]:
    """Name the ghost iterator of a `for` loop, and relate it to what the loop runs over.

    Verus retains that relation by itself only in some cases, which depend on the release.
    """
    context, iterable, iterator = loop.context, loop.iterable, loop.iterator_name
    if iterator and not loop.syntax.iterator:
        yield context.build_annotation(AnnotationKind.ITERATOR, loop.node, iterator)
    if iterable.kind == "range":
        for form, bound in zip(("$0.snapshot@.start == $1", "$0.snapshot@.end == $1"), iterable.children, strict=True):
            if iterable.text == ".." and (elaborated := loop.elaborate_term(bound, NONE)):
                yield build_clause(loop, AnnotationKind.INVARIANT, build_term(form, iterator, elaborated))
    elif loop.collection:
        yield from _describe_unordered_iterator(loop)
    elif iterable and not loop.items:
        index, items = loop.choose_bound_variable(iterable), build_term("$0.seq()", iterator)
        initial = loop.get_entry_value(iterable) if loop.borrowed else None
        count, item = model_iterator(initial or iterable, make_name(index))
        if length := loop.elaborate_term(count, NONE):
            yield build_clause(loop, AnnotationKind.INVARIANT, build_term("$0.len() == $1", items, length))
        item_type = context.scopes.infer_item_type(loop.syntax.head, loop.scope)
        item_text = f"(#[trigger] {iterator}.seq()[{index}])"
        reads = list(_pair_components(item_text, item, item_type))
        if loop.borrowed:
            reads = [(f"*{item_text}", item), (f"*final{item_text}", build_term("$0[$1]", iterable, index))]
        for read, term in reads:
            if value := loop.elaborate_term(term, NONE, {index: types.INT}):
                text = f"forall|{index}: int| 0 <= {index} < {iterator}.seq().len() ==> {read} == {format_node(value)}"
                yield context.build_annotation(AnnotationKind.INVARIANT, loop.node, text)


def _pair_components(read: str, item: Node, type_: Node) -> Iterator[tuple[str, Node]]:
    """Yield the dereferenced text of each component of `read`, which has `type_`, with that component of `item`."""
    if item.kind != "tuple":
        yield f"*{read}" if types.is_reference(type_) else read, item
        return
    for index, component in enumerate(zip(item.children, type_.children, strict=False)):
        yield from _pair_components(f"{read}.{index}", *component)


def _describe_unordered_iterator(loop: LoopContext) -> Iterator[Annotation]:
    """vstd specifies the items of a set, and the keys or values of a map, only through `to_set`."""
    items, index = f"{loop.iterator_name}.seq()", f"{loop.iterator_name}.index()"
    if loop.iterable.text != "values":
        yield build_clause(loop, AnnotationKind.INVARIANT, build_term(f"{items}.no_duplicates()"))
    else:
        key_type, _ = loop.infer_type(loop.collection).children
        key = loop.choose_bound_variable()
        claim = build_term("$0.contains_key($1) ==> $0.values().contains($0[$1])", loop.collection, key)
        if lemma := loop.elaborate_term(build_quantifier("forall", {key: key_type}, claim)):
            anchor = find_enclosing_statement(loop.context, loop.node.start, loop.node.end)
            yield loop.context.build_annotation(AnnotationKind.BEFORE, anchor, f"assert({format_node(lemma)});")
    projection = {"keys": "$0.dom()", "values": "$0.values()"}.get(loop.iterable.text, "$0")
    members = build_term(projection, loop.collection)
    if loop.infer_type(members).text == "Set" and (elaborated := loop.elaborate_term(members, NONE)):
        yield build_clause(loop, AnnotationKind.INVARIANT, build_term(f"{items}.unref().to_set() == $0", elaborated))
        text = f"assert({format_node(elaborated)}.contains({items}.unref()[{index}]));"
        for statement in loop.syntax.body.children[:1]:
            yield loop.context.build_annotation(AnnotationKind.BEFORE, statement, text, order=-7)


def disable_loop_isolation(context: RuleContext, loops: Sequence[LoopContext]) -> Iterator[Annotation]:
    """In an isolated loop, a `return` cannot relate the initial value of a parameter to its ghost copy."""
    has_return = any(jump.text == "return" for loop in loops for jump in loop.node.find("jump"))
    if has_return and context.parameter_copies and not any(loop.has_break for loop in loops):
        yield context.build_annotation(
            AnnotationKind.ATTRIBUTE, context.function.node, "#[verifier::loop_isolation(false)]"
        )
