"""Local search: change a random state, as directly as possible, until a condition holds in it."""

from collections.abc import Mapping
from functools import cache, lru_cache
from itertools import pairwise

from verulaw.interpreter.compiler import Compiler
from verulaw.interpreter.definitions import unfold_call, unfold_function
from verulaw.interpreter.errors import EVALUATION_ERRORS, StepLimitExceeded, Undefined
from verulaw.interpreter.opaque_values import is_opaque
from verulaw.interpreter.patterns import compile_setter
from verulaw.interpreter.quantifier_bounds import is_guarded, split_conjuncts, strip_casts, strip_wrappers
from verulaw.interpreter.quantifiers import compile_instances
from verulaw.interpreter.value_generation import (
    GenerationParameters,
    generate_value,
    get_element_type,
    has_type,
    strip_type,
)
from verulaw.interpreter.values import Data, Map, Set, State, Value
from verulaw.limits import LIMITS
from verulaw.logic.formulas import CONVERSES, NEGATED
from verulaw.logic.normal_form import Normaliser
from verulaw.logic.terms import COMPARISONS, extract_block_value, is_binary, is_method_call
from verulaw.semantics.types import get_standard_view_type
from verulaw.syntax import NONE, Node
from verulaw.syntax.terms import get_bound_names, get_free_names, make_name
from verulaw.syntax.views import Binary, Datatype, Quantifier

_RELATIONS = {**{name: name for name in CONVERSES}, "===": "==", "=~=": "==", "=~~=": "==", "!==": "!=", "<==>": "=="}
_PROJECTION_KINDS = ("view", "field", "cast", "method", "index")
_split_conjuncts = lru_cache(maxsize=1024)(split_conjuncts)
_extract_block_value = lru_cache(maxsize=1024)(extract_block_value)


@lru_cache(maxsize=1024)
def _remove_patterns(compiler: Compiler, formula: Node) -> Node:
    normaliser = Normaliser(compiler.program.symbol_table, compiler.function)
    return normaliser.normalise_term(formula, normaliser.parameters) or NONE


@lru_cache(maxsize=4096)
def _get_place(term: Node) -> Node:
    """Return `term` without the casts and views around it."""
    match term := strip_casts(term):
        case Node("view", _, (operand,)) | Node("method", "deep_view", (operand,)):
            return _get_place(operand)
    return term


class LocalSearchSolver:
    """Changes only the variables in `types`. A change may falsify another condition, so the caller iterates."""

    def __init__(self, compiler: Compiler, types: Mapping[str, Node], parameters: GenerationParameters) -> None:
        self.compiler = compiler
        self.types = types
        self.parameters = parameters
        self.remaining_changes = LIMITS.sample_change_count
        self._compile_instances = cache(lambda quantifier: compile_instances(compiler, quantifier))
        self._compile_setter = cache(lambda place: compile_setter(compiler, place))
        self._get_type = cache(lambda place: strip_type(self._infer_type(_get_place(place))))

    def evaluate_term(self, term: Node, state: State) -> Value:
        """Return None if `term` is undefined."""
        try:
            return self.compiler.compile_node(term)(state)
        except StepLimitExceeded:
            raise
        except Undefined:
            return None

    def satisfy_condition(self, condition: Node, truth: bool, state: State, depth: int = 0) -> None:
        if self.evaluate_term(condition, state) is truth:
            return
        self.remaining_changes -= 1
        if self.remaining_changes < 0:
            raise StepLimitExceeded
        if depth > LIMITS.local_search_depth or not self._apply_move(
            strip_wrappers(condition), truth, state, depth + 1
        ):
            self._regenerate_variable(condition, state)

    def _apply_move(self, node: Node, truth: bool, state: State, depth: int) -> bool:
        """Return whether a change that is directed at `node` was found."""
        match node:
            case Node("match" | "matches") | Node("binary" | "if", _, (Node("matches" | "iflet"), *_)):
                if not (formula := _remove_patterns(self.compiler, node)):
                    return False
                self.satisfy_condition(formula, truth, state, depth)
            case Node("is", _, (operand,)) | Node("method", "is_some" | "is_none" | "is_ok" | "is_err", (operand,)):
                return self._choose_variant(node, operand, truth, state)
            case Node("chain") | Node("binary" | "bullets", "&&" | "&&&"):
                self._satisfy_operands([(part, truth) for part in _split_conjuncts(node)], truth, state, depth)
            case Node("binary" | "bullets", "||" | "|||", disjuncts):
                self._satisfy_operands([(disjunct, truth) for disjunct in disjuncts], not truth, state, depth)
            case Node("binary", "==>", (premise, conclusion)):
                premises = [(premise, not truth)] if not truth or self.parameters.draw_bool(0.2) else []
                self._satisfy_operands([*premises, (conclusion, truth)], not truth, state, depth)
            case Node("binary", symbol, (left, right)) if symbol in _RELATIONS:
                relation = _RELATIONS[symbol] if truth else NEGATED[_RELATIONS[symbol]]
                return self._satisfy_comparison(left, relation, right, state, depth)
            case Node("quant"):
                return self._satisfy_quantifier(Quantifier(node), truth, state, depth)
            case Node("unary", "!", (operand,)):
                self.satisfy_condition(operand, not truth, state, depth)
            case Node("if", _, (condition, then_branch, else_branch)):
                is_taken = bool(self.evaluate_term(condition, state))
                branch = then_branch if is_taken else else_branch
                goal = (condition, not is_taken) if strip_wrappers(branch).kind == "lit" else (branch, truth)
                self.satisfy_condition(*goal, state, depth)
            case _ if definition := self._unfold_term(node, state):
                self.satisfy_condition(definition, truth, state, depth)
            case Node("method", "contains", (Node("method", "dom", (container,)), member)) | Node(
                "method", "contains" | "contains_key", (container, member)
            ):
                return (self._add_member if truth else self._remove_member)(container, member, state)
            case Node("method", "no_duplicates", (sequence,)) if truth:
                items = self.evaluate_term(sequence, state)
                return self._assign_term(sequence, tuple(dict.fromkeys(items if type(items) is tuple else ())), state)
            case _:
                return self._assign_term(node, truth, state)
        return True

    def _satisfy_operands(self, goals: list[tuple[Node, bool]], needs_all: bool, state: State, depth: int) -> None:
        if not needs_all:
            goals = [self.parameters.draw_choice([goal for goal in goals if self._find_variables(goal[0])] or goals)]
        for (first, truth), (second, _) in pairwise(goals):
            if truth and self._move_into_range(first, second, state):
                break
        for operand, truth in goals:
            self.satisfy_condition(operand, truth, state, depth)

    def _move_into_range(self, first: Node, second: Node, state: State) -> bool:
        """Satisfy `low <= x` and `x <= high` with one change to `x`."""
        if not all(is_binary(node, *COMPARISONS) for node in (first, second)):
            return False
        (lower, term), (same_term, upper) = (n.children if "<" in n.text else n.children[::-1] for n in (first, second))
        if _get_place(term) != _get_place(same_term):
            return False
        low, value, high = (self.evaluate_term(node, state) for node in (lower, term, upper))
        if not (type(low) is type(value) is type(high) is int):
            return False
        low, high, parameters = low + (len(first.text) == 1), high - (len(second.text) == 1), self.parameters
        if low > high or low <= value <= high:
            return False
        if abs(value) > 1000 and parameters.draw_bool(0.8):
            return self._assign_term(term, parameters.draw_boundary((low, high)), state)
        offset = parameters.draw_natural(
            min(high - low, parameters.typical_magnitude if strip_casts(term).kind == "index" else 7)
        )
        return self._assign_term(term, high - offset if high <= 0 else max(low, 0) + offset, state)

    def _satisfy_quantifier(self, quantifier: Quantifier, truth: bool, state: State, depth: int) -> bool:
        names, is_universal = get_bound_names(quantifier.parameter_list), quantifier.keyword == "forall"
        if not self.types.keys().isdisjoint(names):
            return False
        instances = self._compile_instances(quantifier.node).bind_instances(state.copy())
        if not (bindings := [[instance[name] for name in names] for instance in instances]):
            return False
        skips_undefined = is_universal and not is_guarded(quantifier.node)
        shadowed = {name: state[name] for name in names if name in state}
        for binding in bindings if is_universal == truth else [self.parameters.draw_choice(bindings)]:
            state.update(zip(names, binding, strict=True))
            if not skips_undefined or self.evaluate_term(quantifier.body, state) is not None:
                self.satisfy_condition(quantifier.body, truth, state, depth)
        for name in names:
            state.pop(name, None)
        state.update(shadowed)
        return True

    def _unfold_term(self, node: Node, state: State) -> Node:
        """Return the value of a block, or the body of the crate's spec function that `node` calls, or NONE."""
        if node.kind == "block":
            return _extract_block_value(node)
        arguments = node.children
        if node.kind in ("method", "view") and type(receiver := self.evaluate_term(arguments[0], state)) is Data:
            methods = self.compiler.names.find_methods(receiver.type_path, node.text or "view")
            return unfold_function(self.compiler, next(iter(methods), None), arguments)
        return unfold_call(self.compiler, node)

    def _find_variables(self, node: Node) -> list[str]:
        return [variable for variable in self.types if variable in get_free_names(node)]

    def _satisfy_comparison(self, left: Node, relation: str, right: Node, state: State, depth: int) -> bool:
        left_value, right_value = self.evaluate_term(left, state), self.evaluate_term(right, state)
        if relation in COMPARISONS and None not in (left_value, right_value) and left_value != right_value:
            are_elements = _get_place(left).kind == _get_place(right).kind == "index"
            can_swap = are_elements and self._find_variables(left) == self._find_variables(right)
            if can_swap and self._assign_term(left, right_value, state):
                return self._assign_term(right, left_value, state)
        sides = [(left, relation, right), (right, CONVERSES[relation], left)]
        sides.sort(key=lambda side: self._rank_for_change(side[0], relation), reverse=self.parameters.draw_bool(0.9))
        for term, side_relation, other in sides:
            target = self.evaluate_term(other, state)
            if target is None or not self._find_variables(term):
                continue
            if type(target) is bool and side_relation in ("==", "!="):
                self.satisfy_condition(term, target == (side_relation == "=="), state, depth)
                return True
            if type(target) is int:
                target = self._draw_related_integer(target, side_relation)
            elif side_relation != "==":
                continue
            max_length = LIMITS.free_sequence_length if self._find_variables(other) else LIMITS.constant_sequence_length
            if self._assign_term(term, target, state, max_length):
                return True
        return False

    def _rank_for_change(self, term: Node, relation: str) -> tuple[int, ...]:
        """An equation changes a length and an inequality changes a number. Ties go to the later variable."""
        term, variables = _get_place(term), list(self.types)
        is_length = is_method_call(term, "len")
        last_position = max(map(variables.index, self._find_variables(term)), default=-1)
        return is_length == (relation == "=="), len(term.find("index")), last_position

    def _draw_related_integer(self, target: int, relation: str) -> int:
        if relation == "==":
            return target
        slack = self.parameters.draw_choice((0, 0, 1, 1, 2, 3, self.parameters.draw_natural(6)))
        slack += relation in ("<", ">", "!=")
        if "<" in relation and 0 < target < slack:
            slack = target
        return target - slack if "<" in relation else target + slack

    def _add_member(self, container: Node, member: Node, state: State) -> bool:
        items, item = self.evaluate_term(container, state), self.evaluate_term(member, state)
        parameters = self.parameters
        can_choose = isinstance(items, tuple | Set | Map) and items and parameters.draw_bool(0.7)
        if can_choose and self._assign_term(member, parameters.draw_choice(list(items)), state):
            return True
        if item is not None and type(items) is tuple:
            index = parameters.draw_natural(max(0, len(items) - 1))
            return self._assign_term(container, (*items[:index], item, *items[index + 1 :]), state)
        if item is not None and type(items) is Map and (type_ := self._get_element_type(container, state)):
            entry = {item: generate_value(self.compiler, parameters, type_, 1)}
            return self._assign_term(container, Map(items | entry), state)
        return item is not None and type(items) is Set and self._assign_term(container, items + Set([item]), state)

    def _remove_member(self, container: Node, member: Node, state: State) -> bool:
        items, item = self.evaluate_term(container, state), self.evaluate_term(member, state)
        if type(items) is Map:
            return self._assign_term(container, Map({key: items[key] for key in items if key != item}), state)
        is_collection = type(items) in (tuple, Set)
        return is_collection and self._assign_term(container, type(items)(x for x in items if x != item), state)

    def _choose_variant(self, test: Node, operand: Node, truth: bool, state: State) -> bool:
        """Regenerate `operand` until the variant test `test` has the value `truth`."""
        type_ = self._get_type(self._unfold_views(operand, state))
        return bool(type_) and any(
            self._assign_term(operand, generate_value(self.compiler, self.parameters, type_, 1), state)
            and self.evaluate_term(test, state) is truth
            for _ in range(LIMITS.variant_draw_count)
        )

    def _get_element_type(self, container: Node, state: State) -> Node:
        return self._infer_type(Node("index", "", (self._unfold_views(container, state), NONE)))

    def _infer_type(self, place: Node) -> Node:
        """Return the type of a component of a changeable variable, or NONE."""
        match place:
            case Node("name", variable):
                return self.types.get(variable, NONE)
            case Node("index", _, (operand, index)) if index.kind != "range":
                match get_standard_view_type(type_ := self._get_type(operand)) or type_:
                    case Node("type", "Map", (_, value_type)):
                        return value_type
                return get_element_type(type_) or NONE
            case Node("arrow" | "method", _, (operand, *arguments)) if type_ := self._get_type(operand):
                return self.compiler.inferrer.infer_type(
                    place.with_children((make_name("_"), *arguments)), {"_": type_}
                )
            case Node("field", field, (operand,)) if type_ := self._get_type(operand):
                if type_.text == "()":
                    return {str(index): child for index, child in enumerate(type_.children)}.get(field, NONE)
                datatype = self.compiler.names.resolve_datatype(type_.text)
                for variant in Datatype(datatype.node).variants if datatype else ():
                    return self.compiler.names.get_field_types(type_, variant.text).get(field, NONE)
        return NONE

    def _unfold_views(self, term: Node, state: State) -> Node:
        """Replace the crate's views in a place expression such as `self@[i]` by the fields that they return."""
        term = strip_casts(term)
        body = self._unfold_term(term, state) if term.kind in ("view", "method", "call") else NONE
        if body.kind in _PROJECTION_KINDS:
            return self._unfold_views(body, state)
        match term:
            case Node("view", _, (operand,)) if is_opaque(self.evaluate_term(operand, state)):
                return Node("method", "view", (self._unfold_views(operand, state),))
            case Node("view", _, (operand,)) | Node("method", "deep_view", (operand,)):
                return self._unfold_views(operand, state)
            case Node("index" | "field" | "arrow" | "method", _, (operand, *rest)):
                unfolded = self._unfold_views(operand, state)
                return term if unfolded is operand else term.with_children((unfolded, *rest))
        return term

    def _assign_term(
        self, term: Node, value: Value, state: State, max_length: int = LIMITS.free_sequence_length
    ) -> bool:
        """Try to change `state` so that `term` has `value`."""
        match term := self._unfold_views(term, state):
            case Node("binary"):
                return type(value) is int and self._invert_operation(Binary(term), value, state, max_length)
            case Node("method", "len", (sequence,)) if not is_opaque(self.evaluate_term(sequence, state)):
                return type(value) is int and 0 <= value <= max_length and self._resize_sequence(sequence, value, state)
        if not (type_ := self._get_type(term)) or not has_type(self.compiler, value, type_):
            return False
        try:
            self._compile_setter(term)(state, value)
        except EVALUATION_ERRORS:
            return False
        return True

    def _resize_sequence(self, place: Node, length: int, state: State) -> bool:
        type_, items = self._get_type(place), self.evaluate_term(place, state)
        if type(items) is Set and length < len(items):
            return self._assign_term(place, Set(list(items)[:length]), state)
        if not (element_type := get_element_type(type_)) or type_.text == "[;]" or type(items) is not tuple:
            return False
        added = (generate_value(self.compiler, self.parameters, element_type, 1) for _ in range(length - len(items)))
        return self._assign_term(place, (*items[:length], *added), state)

    def _invert_operation(self, term: Binary, value: int, state: State, max_length: int) -> bool:
        left, right = self.evaluate_term(term.left, state), self.evaluate_term(term.right, state)
        if type(left) is not int or type(right) is not int:
            return False
        operand_values: dict[str, tuple[int | None, int | None]] = {
            "+": (value - right, value - left),
            "-": (value + right, left - value),
            "*": (value // right if right else None, value // left if left else None),
            "/": (value * right, None),
            "%": (left - left % right + value if right else None, None),
        }
        moves = list(zip((term.left, term.right), operand_values.get(term.operator, ()), strict=False))
        self.parameters.random.shuffle(moves)
        return any(new is not None and self._assign_term(operand, new, state, max_length) for operand, new in moves)

    def _regenerate_variable(self, condition: Node, state: State) -> None:
        if variables := self._find_variables(condition):
            self.remaining_changes -= LIMITS.sample_change_count // 20
            self.parameters.boundary_probability = self.parameters.scalar_boundary_probability = 0
            variable = self.parameters.draw_choice(variables)
            state[variable] = generate_value(self.compiler, self.parameters, self.types[variable])
