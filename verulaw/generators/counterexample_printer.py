"""Print a failing run as Rust: its inputs, a test that shows the failure, and Verus programs that confirm it."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from verulaw.interpreter import FailureKind, Interpreter, Unsupported, Value
from verulaw.interpreter.counterexample_search import FailingRun
from verulaw.interpreter.value_generation import INTEGER_BOUNDS, get_element_type, list_fields, strip_type
from verulaw.interpreter.values import Data, Map, Set
from verulaw.limits import LIMITS
from verulaw.semantics.types import get_type_name, instantiate_type, is_mutable, is_reference, make_type
from verulaw.syntax import Node, format_node
from verulaw.syntax.terms import make_fresh_name, make_name, substitute_names

VIOLATION_PREFIX = "this outcome breaks: "  # begins the panic message of a test for a false postcondition


def quote_characters(codes: Sequence[int], quote: str = '"') -> str:
    def escape_character(code: int) -> str:
        if 0xD800 <= code < 0xE000:
            raise Unsupported("a surrogate code point")
        return "\\" + chr(code) if chr(code) in (quote, "\\") else chr(code) if 32 <= code < 127 else f"\\u{{{code:x}}}"

    return quote + "".join(map(escape_character, codes)) + quote


def _format_scalar(type_name: str, value: Value) -> str:
    if type(value) is bool:
        return str(value).lower()
    if type(value) is not int or type_name not in INTEGER_BOUNDS:
        raise Unsupported(f"a value of `{type_name}`")
    if type_name == "char":
        return quote_characters([value], "'")
    if type_name in ("int", "nat"):
        return f"{value}{type_name}"
    low, high = INTEGER_BOUNDS[type_name]
    return f"{type_name}::MAX" if value == high else f"{type_name}::MIN" if value == low != 0 else str(value)


def _format_type(type_: Node) -> str:
    return re.sub(r"'\w+", "'_", format_node(type_))


def _get_inner_type(wrapper_type: Node) -> Node:
    inner_type, *_ = wrapper_type.children
    return inner_type


class CounterexamplePrinter:
    """Type parameters are instantiated with `i32`. Methods raise Unsupported for a value that has no literal."""

    def __init__(self, interpreter: Interpreter, failing: FailingRun) -> None:
        self.function = interpreter.function
        self._compiled_function = interpreter.compiled_function
        self._symbol_table = interpreter.program.symbol_table
        self.run, self.failure = failing.run, failing.failure
        self._type_arguments = dict.fromkeys(self.function.generic_names, make_type("i32"))
        self._types = {
            name: instantiate_type(type_, self._type_arguments) for name, type_ in self._compiled_function.parameters
        }
        self._locals = {name: make_fresh_name("this", self._types) if name == "self" else name for name in self._types}
        self._result = make_fresh_name("result", self._locals.values())
        self.test_name = f"{self.function.name.removeprefix('r#')}_counterexample"

    @cached_property
    def inputs(self) -> dict[str, str]:
        return {name: self._format_value(self._types[name], value) for name, value in self.run.inputs.items()}

    def _format_value(self, type_: Node, value: Value, in_verus: bool = False) -> str:
        def format_child(child_type: Node, child: Value) -> str:
            return self._format_value(child_type, child, in_verus)

        type_name = get_type_name(type_)
        if is_reference(type_):
            referent = format_child(_get_inner_type(type_), value)
            return (
                referent
                if _get_inner_type(type_).text == "str"
                else f"{'&mut ' if is_mutable(type_) else '&'}{referent}"
            )
        if type_name in ("Ghost", "Tracked"):
            return (
                f"{type_name}({format_child(_get_inner_type(type_), value)})"
                if in_verus
                else f"{type_name}::assume_new()"
            )
        if type_name in ("Box", "Rc", "Arc"):
            return f"{type_.text}::new({format_child(_get_inner_type(type_), value)})"
        if type_name in ("str", "String"):
            return quote_characters(value) + (".to_string()" if type_name == "String" else "")
        if type(value) is tuple and (element_type := get_element_type(type_)):
            array = "[" + ", ".join(format_child(element_type, element) for element in value) + "]"
            return {"Vec": f"vec!{array}", "Seq": f"seq!{array}", "VecDeque": f"{type_.text}::from({array})"}.get(
                type_name, array
            )
        if type(value) is Set and type_name == "Set":
            return "set![" + ", ".join(format_child(_get_inner_type(type_), member) for member in value) + "]"
        if type(value) is Map and type_name == "Map":
            return (
                "map!["
                + ", ".join(" => ".join(map(format_child, type_.children, pair)) for pair in value.items())
                + "]"
            )
        if type(value) is Data:
            fields = list_fields(self._compiled_function.ghost, type_, value)
            return self._format_constructor(value, [format_child(field_type, field) for _, field_type, field in fields])
        return _format_scalar(type_.text, value)

    def _is_enum(self, data: Data) -> bool:
        return data.type_path.rpartition("::")[2] != data.variant

    def _format_constructor(self, data: Data, fields: Sequence[str]) -> str:
        """Return an expression or a pattern."""
        path = data.variant
        if "::" in data.type_path:
            type_path = self._symbol_table.resolve_type(make_type(data.type_path), self.function).text
            path = f"{type_path}::{data.variant}" if self._is_enum(data) else type_path
        if data.field_names and not data.field_names[0].isdigit():
            return f"{path} {{ {', '.join(map(': '.join, zip(data.field_names, fields, strict=True)))} }}"
        trailing_comma = "," if len(fields) == 1 and not data.type_path else ""
        return path + (f"({', '.join(fields)}{trailing_comma})" if fields or not data.type_path else "")

    def _describe_value(self, place: str, type_: Node, value: Value, in_spec: bool, depth: int = 0) -> list[str]:
        """Return conditions for `place` to hold `value`. They ignore ghost components and need no `PartialEq` impl."""
        if get_type_name(type_) in ("Ghost", "Tracked"):
            return []
        if strip_type(type_) != type_:
            return self._describe_value(f"(*{place})", _get_inner_type(type_), value, in_spec, depth)
        if get_type_name(type_) in ("str", "String") and not in_spec:
            return [f"{place} == *{quote_characters(value)}"]
        if type(value) is tuple and (element_type := get_element_type(type_)):
            if value and element_type.text in INTEGER_BOUNDS and get_type_name(type_) != "VecDeque" and not in_spec:
                return [f"{place} == {self._format_value(make_type('[]', element_type), value)}"]
            sequence, conditions = f"{place}@" if in_spec else place, []
            for index, element in enumerate(value):
                conditions += self._describe_value(f"{sequence}[{index}]", element_type, element, in_spec, depth)
            return [f"{sequence}.len() == {len(value)}", *conditions]
        if type(value) is not Data:
            return [f"{place} == {_format_scalar(type_.text, value)}"]
        binders, conditions = [f"field{depth}_{index}" for index in range(len(value.field_names))], []
        for binder, (field_name, field_type, field) in zip(
            binders, list_fields(self._compiled_function.ghost, type_, value), strict=True
        ):
            field_place = f"(*{binder})" if self._is_enum(value) else f"{place}.{field_name}"
            conditions += self._describe_value(field_place, field_type, field, in_spec, depth + 1)
        if not self._is_enum(value):
            return conditions
        pattern, guard = self._format_constructor(value, binders), " && ".join(conditions)
        if in_spec:
            return [f"(match &{place} {{ {pattern} => {guard or 'true'}, _ => false }})"]
        return [f"matches!(&{place}, {pattern}{guard and ' if '}{guard})"]

    def _describe_outcome(self, in_spec: bool) -> str:
        run, conditions = self.run, []
        if self.function.result:
            result_type = instantiate_type(self._compiled_function.result_type, self._type_arguments)
            conditions += self._describe_value(self._result, result_type, run.result, in_spec)
        for parameter, type_ in self._types.items():
            if is_mutable(type_) and run.exit_state:
                conditions += self._describe_value(
                    self._locals[parameter], _get_inner_type(type_), run.exit_state[parameter], in_spec
                )
        return " && ".join(conditions) or "true"

    def _format_call(self, arguments: Sequence[str]) -> str:
        function, path = self.function, self.function.name
        if function.trait:
            owner, trait = (
                _format_type(instantiate_type(t, self._type_arguments)) for t in (function.self_type, function.trait)
            )
            path = f"<{owner} as {trait}>::{path}"
        elif function.owner:
            path = f"{function.self_type.text}::{path}"
        return f"{path}({', '.join(arguments)});"

    def format_test_statements(self) -> list[str]:
        """The statements panic, at the failing operation or after the call, for as long as the code is wrong."""
        statements, arguments = [], []
        for parameter, type_ in self._types.items():
            if is_mutable(type_):
                value = self._format_value(_get_inner_type(type_), self.run.inputs[parameter])
                statements.append(f"let mut {self._locals[parameter]} = {value};")
            arguments.append(f"&mut {self._locals[parameter]}" if is_mutable(type_) else self.inputs[parameter])
        call = self._format_call(arguments)
        if self.failure.kind is not FailureKind.POSTCONDITION:
            return [*statements, f"let _ = {call}" if self.function.result else call]
        message = quote_characters([*map(ord, VIOLATION_PREFIX + " ".join(format_node(self.failure.node).split()))])
        return [
            *statements,
            f"let {self._result} = {call}" if self.function.result else call,
            f"let wrong = {self._describe_outcome(in_spec=False)};",
            f'assert!(!wrong, "{{}}", {message});',
        ]

    def format_test(self) -> str:
        body = "".join(f"    {statement}\n" for statement in self.format_test_statements())
        return f"#[test]\nfn {self.test_name}() {{\n{body}}}\n"

    def _generate_reveals(self) -> Iterator[str]:
        """Reveal the spec functions that the interpreter evaluated, with fuel for as many calls as it made."""
        for callee in self._compiled_function.program.compiled_functions.values():
            function, is_hidden = callee.function, callee.function.has_attribute("opaque")
            is_needed = callee.memo and (is_hidden or function.get_clauses("decreases"))
            if is_needed and not function.trait and self._symbol_table.can_unfold(function, self.function):
                path = self._symbol_table.get_call_path(function, self.function).replace(
                    "Self::", f"{self.function.self_type.text}::"
                )
                fuel = min(LIMITS.confirmation_fuel, len(callee.memo) + 1)
                yield f"reveal_with_fuel({path}, {fuel});" if function.get_clauses("decreases") else f"reveal({path});"

    def format_verified_call(self) -> str:
        """Return the body of a function that calls the target, so that Verus itself supplies the target's contract.

        The body verifies only if the inputs satisfy every precondition and type invariant, and for a false
        postcondition, only if the contract contradicts the observed outcome whatever its ghost components are.
        """
        declarations, facts, arguments = [], [], []
        for parameter, type_ in self._types.items():
            local, value = self._locals[parameter], self.run.inputs[parameter]
            local_type = _get_inner_type(type_) if is_mutable(type_) else type_
            literal = self._format_value(local_type, value, in_verus=True)
            if type_.text in INTEGER_BOUNDS:  # a literal argument lets the solver fold products
                arguments.append(literal)
                continue
            is_slice = local_type.text == "[]"
            type_text = (
                f"[{_format_type(_get_inner_type(local_type))}; {len(value)}]" if is_slice else _format_type(local_type)
            )
            declarations.append(f"let mut {local}: {type_text} = {literal};")
            facts += self._describe_value(local, local_type, value, in_spec=True)  # their terms trigger quantifiers
            arguments.append(f"&mut {local}" if is_mutable(type_) else local)
        strings = dict.fromkeys(re.findall(r"""'(?:\\.|[^'\\])'|("(?:\\.|[^"\\])*")""", " ".join(declarations)))
        hints = [
            *self._generate_reveals(),
            *(f"::vstd::prelude::reveal_strlit({string});" for string in strings if string),
        ]
        hints += [f"assert({fact});" for fact in facts]
        statements = [
            *declarations,
            f"proof {{ {' '.join(hints)} }}",
            f"let {self._result} = {self._format_call(arguments)}",
        ]
        if self.failure.kind is FailureKind.POSTCONDITION:
            statements.append(f"assert(!({self._describe_outcome(in_spec=True)}));")
        return "\n".join(statements)

    def format_disproof(self) -> str:
        """Return a lemma that verifies only if the inputs satisfy the preconditions and violate the postcondition."""
        renaming = {parameter: make_name(local) for parameter, local in self._locals.items()}
        lets = "".join(
            f"let {self._locals[p]}: {format_node(type_)} = {self.inputs[p]}; " for p, type_ in self._types.items()
        )
        conjuncts = [*self._compiled_function.contract.requires, Node("unary", "!", (self.failure.node,))]
        claim = " && ".join(f"({format_node(substitute_names(conjunct, renaming))})" for conjunct in conjuncts)
        return f"proof fn {self.test_name}() {{\n    assert({{ {lets}{claim} }}) by (compute);\n}}\n"
